"""How much of each enabled skill a prompt shows, and reading the rest."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from foreword.errors import NotFound
from foreword.skills.catalog import enabled_names
from foreword.skills.manifest import MANIFEST
from foreword.store.tables import skill_files, skills
from foreword.store.users import User
from foreword.text.content import MARK
from foreword.text.tokens import estimate_tokens


@dataclass(frozen=True)
class Disclosure:
    text: str
    versions: dict[str, str]
    needs_tool: bool


def disclose(connection: Connection, user: User, has_tool: bool) -> Disclosure:
    """Every name and description; then bodies, in order of name, while the skill budget lasts.

    With no tool to read the rest, a skill is there only if its body fits, and its files are not named.
    """
    room, parts, versions, needs_tool = user.policy.skill_tokens, [], {}, False
    for name in enabled_names(connection, user.tenant, user.id):
        named = select(skills).where(skills.c.tenant == user.tenant, skills.c.name == name)
        skill = connection.execute(named.order_by(skills.c.added_at.desc()).limit(1)).first()
        if skill is None:  # an imported user may have enabled one that this tenant does not have yet
            continue
        files = _paths(connection, user.tenant, name, skill.version) if has_tool else []
        body = skill.body + (f"\n\nFiles, which skill_read opens: {', '.join(files)}" if files else "")
        if fits := estimate_tokens(body) <= room:
            room -= estimate_tokens(body)
        elif not has_tool:
            continue
        else:
            body = "Before you use this skill, read its instructions with skill_read."
        parts.append(f'<skill name="{name}">\n{skill.description}\n\n{body}\n</skill>')
        versions[name] = skill.version
        needs_tool |= bool(files) or not fits
    text = "\n".join([f"<skills {MARK}>", *parts, "</skills>"]) if parts else ""
    return Disclosure(text, versions, needs_tool)


def read_skill(connection: Connection, tenant: str, name: str, version: str, path: str | None) -> str:
    """A file of that version, from the store. Nothing is run, and no disk is read."""
    files = _paths(connection, tenant, name, version)
    chosen = select(skill_files.c.content).filter_by(
        tenant=tenant, name=name, version=version, path=path or MANIFEST
    )
    if (content := connection.scalar(chosen)) is None:
        raise NotFound(f"path: the skill has no such file. It has: {', '.join([MANIFEST, *files])}")
    try:
        text: str = content.decode()
    except UnicodeDecodeError:
        return f"[a binary file of {len(content):,} bytes]"
    return text if path or not files else f"{text}\n\nFiles: {', '.join(files)}"


def _paths(connection: Connection, tenant: str, name: str, version: str) -> list[str]:
    paths = connection.scalars(
        select(skill_files.c.path).filter_by(tenant=tenant, name=name, version=version)
    )
    return sorted(set(paths) - {MANIFEST})
