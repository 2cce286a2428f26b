import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foreword.errors import Invalid
from foreword.skills.manifest import MAX_FILES, MAX_SKILL_BYTES, parse_skill

HEAD = "name: tides\ndescription: Reads tide tables.\n"


def files(frontmatter=HEAD, body="# Tides\n\nLook up the port.\n"):
    return {"SKILL.md": f"---\n{frontmatter}---\n\n{body}".encode()}


def test_a_skill_with_every_field_is_read():
    more = "license: MIT\ncompatibility: Any\nmetadata:\n  version: 1.0\nallowed-tools: [Read, Grep]\n"
    given_files = files(HEAD + more) | {"ports/brest.txt": b"4.1 m\n"}
    skill = parse_skill(given_files)
    assert (skill.name, skill.description) == ("tides", "Reads tide tables.")
    assert skill.body == "# Tides\n\nLook up the port."
    assert skill.files == given_files


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("high --- and low", "high --- and low"),
        ("|\n  high\n  ---\n  low", "high\n---\nlow"),
        (">\n  high\n  low", "high low"),
        ('"[high, low]: both"', "[high, low]: both"),
        ("no", "no"),
        ("2026-13-45", "2026-13-45"),
        ("depth < 3 m or > 9 m, 潮汐", "depth < 3 m or > 9 m, 潮汐"),
    ],
)
def test_a_description_is_read_whole_and_as_text(written, read):
    skill = parse_skill(files(f"description: {written}\nname: tides\n", "Above\n---\nBelow"))
    assert (skill.description, skill.body) == (read, "Above\n---\nBelow")


def test_a_bom_line_endings_and_file_order_change_nothing():
    unix = files() | {"notes.txt": b"one\ntwo\n"}
    windows = {path: b"\xef\xbb\xbf" + unix[path].replace(b"\n", b"\r\n") for path in reversed(unix)}
    assert parse_skill(windows) == parse_skill(unix)


def test_any_other_change_is_another_version():
    others = [{}, {"a": b""}, {"a": b"b"}, {"ab": b""}, {"a": b"\xff\n"}, {"a": b"\xff\r\n"}]
    assert len({parse_skill(files() | other).version for other in others}) == len(others)


@pytest.mark.parametrize("content", [b"\x89PNG\r\n", b"a\0\r\n", b"%PDF-1.4\r\n"])
def test_binary_files_are_kept_exactly(content):
    assert parse_skill(files() | {"asset": content}).files["asset"] == content


BOMB = "metadata:\n  k0: &k0 [x, x]\n" + "".join(
    f"  k{i}: &k{i} [*k{i - 1}, *k{i - 1}]\n" for i in range(1, 99)
)


@pytest.mark.parametrize(
    ("frontmatter", "problem"),
    [
        ("", "name: missing"),
        ("name: tides\ndescription:\n", "description: missing"),
        *[
            (HEAD.replace("tides", name), "name: ")
            for name in ("Tides", "-a", "a-", "a--b", "a_b", "a" * 65, "my-claude", "anthropic")
        ],
        ("name: a\ndescription: " + "x" * 1025 + "\n", "description: has 1,025"),
        ("name: a\ndescription: Use </skill> here\n", "description: cannot contain an XML"),
        ("name: a\ndescription: [a, b]\n", "description: must be text"),
        ('name: a\ndescription: "\\0"\n', "description: has a control"),
        ('name: a\ndescription: "\\ud83d"\n', "description: has a control"),
        ('name: a\ndescription: "\\UFFFFFFFF"\n', "frontmatter: has a control"),
        ("name: a\ndescription: Use when: asked\n", "line 3: not valid YAML"),
        (HEAD + "compatibility: " + "x" * 501 + "\n", "compatibility: has 501"),
        (HEAD + "name: other\n", "'name': appears twice"),
        (HEAD + "metadata: plain\n", "metadata: must be lines"),
        (HEAD + "allowed-tools: &a [*a]\n", "allowed-tools: must be text"),
        (HEAD + BOMB, "metadata 'k0': must be text"),
        (HEAD + "license:\n" + "- " * 3000 + "\n", "frontmatter: nested"),
        (HEAD + "#" * 16_000 + "\n", "frontmatter: longer"),
        ("- tides\n", "frontmatter: must be lines"),
    ],
    ids=lambda value: value[-24:],
)
def test_bad_frontmatter_is_refused_by_file_and_field(frontmatter, problem):
    with pytest.raises(Invalid, match=f"^SKILL.md: {problem}"):
        parse_skill(files(frontmatter))


@pytest.mark.parametrize(
    ("given_files", "problem"),
    [
        ({"skill.md": b""}, "SKILL.md: missing"),
        ({"SKILL.md": b"# Tides\n---\n"}, "frontmatter: missing"),
        ({"SKILL.md": b"---\nname: tides\n"}, "frontmatter: not closed"),
        ({"SKILL.md": "---".encode("utf-16")}, "SKILL.md: not UTF-8"),
        (files() | {"big.bin": bytes(MAX_SKILL_BYTES)}, "big.bin: takes the skill over"),
        (files() | {f"f{i}": b"" for i in range(MAX_FILES)}, "at most 200 files"),
    ],
)
def test_a_bad_set_of_files_is_refused(given_files, problem):
    with pytest.raises(Invalid, match=problem):
        parse_skill(given_files)


@pytest.mark.parametrize(
    "path",
    ["", "/a", "../a", "a/../b", "./a", "a//b", "a/", "a\\b", "C:a", "a\n", "a\0", "\ud83d", "a" * 256],
)
def test_an_unsafe_path_is_refused(path):
    with pytest.raises(Invalid, match="path"):
        parse_skill(files() | {path: b""})


PIECES = [
    *"\n\r\t :-[]{},'\"\\#|>?!%\ufeffx",
    "---",
    "&a ",
    "*a",
    "metadata: ",
    "license: ",
    "allowed-tools: ",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_frontmatter_is_refused_or_reads_the_same_when_stored(noise):
    try:
        skill = parse_skill(files(f"{HEAD}{noise}\n"))
    except Invalid as error:
        assert str(error).startswith("SKILL.md: ")
    else:
        assert parse_skill(skill.files) == skill


@pytest.mark.parametrize("hint", ["<file>", "[file]", "[file] [line]", '"a" or: b', "@file\n  or: more"])
def test_other_clients_fields_give_a_warning(hint):
    skill = parse_skill(files(f"argument-hint: {hint}\n{HEAD}user-invocable: false\n"))
    assert skill.description == "Reads tide tables."
    assert [warning.split("'")[1] for warning in skill.warnings] == ["argument-hint", "user-invocable"]
