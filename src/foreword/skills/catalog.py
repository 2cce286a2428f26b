"""A tenant's skills: immutable versions, and who has which enabled. Only the API's callers write here."""

import base64

import orjson
from pydantic import Field
from sqlalchemy import Connection, bindparam, select

from foreword.contracts.fields import Id, Request
from foreword.contracts.replies import SkillEntry, Skills
from foreword.engine import Engine
from foreword.errors import Invalid, NotFound
from foreword.skills.manifest import parse_skill
from foreword.store.policy import lock_tenant, set_tenant
from foreword.store.sql import to_json, upsert
from foreword.store.tables import skill_files, skills, tenants, users
from foreword.store.users import Access, ensure_user, find_user

_NOBODY = 0  # no user has this id, so it gets the tenant's choices
_DEFAULTS = select(tenants.c.skills).where(tenants.c.tenant == bindparam("tenant"))
_OWN = select(users.c.skills).where(users.c.id == bindparam("user"))


class NewSkill(Request):
    files: dict[Id, str] = Field(description="The folder's files: relative path to base64 content.")


class Enabling(Request):
    name: Id
    enabled: bool = True
    user_id: Id | None = Field(None, description="Leave it out to set the tenant's default.")


def add_skill(engine: Engine, access: Access, new: NewSkill) -> SkillEntry:
    """The version becomes current, for sessions that begin from now on. A new skill starts disabled."""
    access.admit_tenant()
    try:
        skill = parse_skill({path: base64.b64decode(text, validate=True) for path, text in new.files.items()})
    except ValueError:
        raise Invalid("files: every file's content must be base64") from None
    identity = {"tenant": access.tenant, "name": skill.name, "version": skill.version}
    now = engine.clock()
    with engine.db.write() as connection:
        version = upsert(connection, skills).values(
            description=skill.description, body=skill.body, added_at=now, **identity
        )
        connection.execute(
            version.on_conflict_do_update(index_elements=list(identity), set_={"added_at": now})
        )
        files = [identity | {"path": path, "content": content} for path, content in skill.files.items()]
        connection.execute(upsert(connection, skill_files).on_conflict_do_nothing(), files)
        return _entries(connection, access.tenant, _NOBODY)[skill.name]


def list_skills(engine: Engine, access: Access, user_id: str | None) -> Skills:
    with engine.db.read() as connection:
        user = find_user(connection, access, user_id) if user_id else None
        return {"results": list(_entries(connection, access.tenant, user.id if user else _NOBODY).values())}


def enable_skill(engine: Engine, access: Access, request: Enabling) -> SkillEntry:
    access.admit(request.user_id) if request.user_id else access.admit_tenant()
    with engine.db.write() as connection:
        if request.name not in _entries(connection, access.tenant, _NOBODY):
            raise NotFound("name: there is no such skill")
        if request.user_id:
            user = ensure_user(connection, access, request.user_id, engine.clock()).id
            own = orjson.loads(connection.execute(_OWN, {"user": user}).scalar_one())
            own[request.name] = request.enabled
            connection.execute(users.update().where(users.c.id == user).values(skills=to_json(own)))
        else:
            user = _NOBODY
            others = set(orjson.loads(lock_tenant(connection, access.tenant).skills)) - {request.name}
            enabled = others | {request.name} if request.enabled else others
            set_tenant(connection, access.tenant, skills=to_json(sorted(enabled)))
        return _entries(connection, access.tenant, user)[request.name]


def enabled_names(connection: Connection, tenant: str, user: int) -> list[str]:
    chosen = dict.fromkeys(orjson.loads(connection.scalar(_DEFAULTS, {"tenant": tenant}) or "[]"), True)
    chosen |= orjson.loads(connection.scalar(_OWN, {"user": user}) or "{}")
    return sorted(name for name, enabled in chosen.items() if enabled)


def _entries(connection: Connection, tenant: str, user: int) -> dict[str, SkillEntry]:
    enabled = enabled_names(connection, tenant, user)
    versions = select(*skills.c["name", "version", "description"]).where(skills.c.tenant == tenant)
    entries: dict[str, SkillEntry] = {}
    for name, version, description in connection.execute(versions.order_by(skills.c.name, skills.c.added_at)):
        earlier = entries[name]["versions"] if name in entries else []
        entries[name] = SkillEntry(
            name=name,
            description=description,
            version=version,
            versions=[*earlier, version],
            enabled=name in enabled,
        )
    return entries
