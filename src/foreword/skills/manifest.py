"""Checks a skill's files against the Agent Skills format, whether they come from a folder or an upload."""

import hashlib
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import yaml

from foreword.errors import Invalid

MANIFEST = "SKILL.md"
MAX_FILES = 200
MAX_SKILL_BYTES = 5_000_000
MAX_PATH_LENGTH = 255
MAX_FRONTMATTER_LENGTH = 16_000

_FIELDS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
_MAX_LENGTHS = {"name": 64, "description": 1024, "compatibility": 500}
# Only a whole, unindented line is a fence, so `---` can appear in a value.
_FENCE = re.compile(r"^---[ \t]*$", re.MULTILINE)
_OTHER_FIELD = re.compile(rf"^(?!(?:{'|'.join(_FIELDS)}):)([\w-]+):.*(?:\n[ \t].*)*", re.MULTILINE)
_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_XML_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True)
class Skill:
    """`files` includes SKILL.md. Text files have LF endings and no BOM, so one version means one content."""

    name: str
    description: str
    body: str = field(repr=False)
    version: str
    files: dict[str, bytes] = field(repr=False)
    warnings: tuple[str, ...] = ()


def parse_skill(files: Mapping[str, bytes]) -> Skill:
    """Return the skill made of these files (relative POSIX path to content), or raise Invalid."""
    size = 0
    for count, (path, content) in enumerate(files.items(), start=1):
        size += len(content)
        check_file(path, files_so_far=count, bytes_so_far=size)
    if MANIFEST not in files:
        raise Invalid(f"{MANIFEST}: missing. A skill needs a file of exactly this name at its top level.")
    text = _as_text(files[MANIFEST])
    if text is None:
        raise Invalid(f"{MANIFEST}: not UTF-8 text. Save it as UTF-8.")
    frontmatter, body = _split(text)
    try:
        fields = _read_yaml(frontmatter)
    except Invalid:  # other clients' fields are often no YAML, as in `argument-hint: [file] [line]`
        fields = _read_yaml(
            _OTHER_FIELD.sub(lambda found: f"{found[1]}:" + "\n" * found[0].count("\n"), frontmatter)
        )
    name, description = _identity({key: node for key, node in fields.items() if key in _FIELDS})
    warnings = tuple(
        f"{MANIFEST}: {key[:64]!r}: unknown field, which has no effect here."
        for key in fields
        if key not in _FIELDS
    )
    normal = {path: _normalized(files[path]) for path in sorted(files)}
    return Skill(name, description, body, _version(normal), normal, warnings)


def check_file(path: str, *, files_so_far: int, bytes_so_far: int) -> None:
    """Refuse a path that could point outside the skill, and the file that takes a skill over its limits."""
    if len(path) > MAX_PATH_LENGTH:
        raise Invalid(f"{path[:60]!r}...: the path is longer than {MAX_PATH_LENGTH} characters.")
    if not path.isprintable() or "\\" in path or ":" in path:
        raise Invalid(f"{path!r}: a path cannot have a backslash, a colon or an unprintable character.")
    if {"", ".", ".."} & set(path.split("/")):
        raise Invalid(f"{path!r}: a path must be relative to the skill, with no empty, '.' or '..' part.")
    if files_so_far > MAX_FILES:
        raise Invalid(f"{path}: a skill can have at most {MAX_FILES} files.")
    if bytes_so_far > MAX_SKILL_BYTES:
        raise Invalid(f"{path}: takes the skill over its limit of {MAX_SKILL_BYTES:,} bytes.")


def _as_text(content: bytes) -> str | None:
    if b"\0" in content or content.startswith(b"%PDF"):  # A PDF can be all ASCII, yet counts its bytes.
        return None
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8").read().lstrip("\ufeff")
    except UnicodeDecodeError:
        return None


def _normalized(content: bytes) -> bytes:
    text = _as_text(content)
    return content if text is None else text.encode()


def _version(files: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for path, content in files.items():
        digest.update(f"{path}\0{len(content)}\0".encode() + content)
    return digest.hexdigest()[:16]


def _split(text: str) -> tuple[str, str]:
    """The frontmatter, padded so that YAML's line numbers are the file's, and the body."""
    pieces = _FENCE.split(text, maxsplit=2)
    if len(pieces) == 1 or pieces[0].strip():
        raise _invalid("frontmatter", "missing. The file must begin with a line of '---'")
    if len(pieces) == 2:
        raise _invalid("frontmatter", "not closed. End it with a line of '---'")
    frontmatter = "\n" * pieces[0].count("\n") + pieces[1]
    if len(frontmatter) > MAX_FRONTMATTER_LENGTH:
        raise _invalid("frontmatter", f"longer than {MAX_FRONTMATTER_LENGTH:,} characters")
    return frontmatter, pieces[2].lstrip("\n").rstrip()


def _read_yaml(frontmatter: str) -> dict[str, yaml.Node]:
    # Nodes rather than objects: aliases are never expanded, tags never run, and `1.0` or `no` stay text.
    try:
        root = yaml.compose(frontmatter, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        place = f"line {mark.line + 1}" if mark else "frontmatter"
        hint = "Use plain spaces, not tabs or no-break ones, and quote a value with ': ' or a leading symbol"
        raise _invalid(place, f"not valid YAML. {hint}") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise _invalid(
            "frontmatter", "has a control character or an escape that YAML does not allow"
        ) from None
    except RecursionError:
        raise _invalid("frontmatter", "nested too deeply") from None
    return {} if root is None else _entries("frontmatter", root)


def _identity(fields: dict[str, yaml.Node]) -> tuple[str, str]:
    """Check every field, and return the two that go into a prompt."""
    for key, node in fields.items():
        if key == "metadata" and node.value:
            for inner, value in _entries(key, node).items():
                _text(f"metadata {inner[:64]!r}", value)
        elif key == "allowed-tools" and isinstance(node, yaml.SequenceNode):
            for tool in node.value:
                _text(key, tool)
        elif key != "metadata":
            _text(key, node)

    name, description = _required("name", fields), _required("description", fields)
    if not _NAME.fullmatch(name):
        raise _invalid("name", "must be lowercase letters and digits, with single hyphens between them")
    if "anthropic" in name or "claude" in name:
        raise _invalid("name", "cannot contain 'anthropic' or 'claude'")
    if _XML_TAG.search(description):
        raise _invalid("description", "cannot contain an XML tag")
    return name, description


def _entries(place: str, node: yaml.Node) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        raise _invalid(place, "must be lines of 'key: value'")
    entries: dict[str, yaml.Node] = {}
    for key_node, value in node.value:
        key = _text(f"a key in {place}", key_node)
        if key in entries:
            raise _invalid(repr(key[:64]), f"appears twice in {place}")
        entries[key] = value
    return entries


def _required(key: str, fields: dict[str, yaml.Node]) -> str:
    if key in fields and (value := _text(key, fields[key])):
        return value
    raise _invalid(key, "missing or empty")


def _text(place: str, node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise _invalid(place, "must be text, not a list or a map. Quote a value that starts with '[' or '{'")
    value: str = node.value.strip()
    if _CONTROL.search(value):
        raise _invalid(place, "has a control character or a surrogate escape")
    if len(value) > _MAX_LENGTHS.get(place, MAX_FRONTMATTER_LENGTH):
        raise _invalid(place, f"has {len(value):,} characters, and the limit is {_MAX_LENGTHS[place]:,}")
    return value


def _invalid(place: str, problem: str) -> Invalid:
    return Invalid(f"{MANIFEST}: {place}: {problem}.")
