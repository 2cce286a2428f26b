import os
from pathlib import Path

import pytest

from foreword.errors import Invalid
from foreword.skills.folder import MAX_FOLDERS, read_folder
from foreword.skills.manifest import MAX_FILES, MAX_SKILL_BYTES

MANIFEST = b"---\nname: tides\ndescription: Reads tide tables.\n---\nLook up the port.\n"


def write(path, content=b"x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "tides/SKILL.md", MANIFEST)
    return tmp_path / "tides"


def test_files_are_read_and_litter_is_not(folder):
    for name in (
        "scripts/run.py",
        "scripts/__pycache__/run.pyc",
        ".git/HEAD",
        ".DS_Store",
        "Thumbs.db",
        "._a",
    ):
        write(folder / name)
    assert read_folder(folder) == {"SKILL.md": MANIFEST, "scripts/run.py": b"x"}


def test_links_within_the_folder_are_followed(folder):
    write(folder / "ports/brest.txt")
    (folder / "home.txt").symlink_to("ports/brest.txt")
    (folder / "harbours").symlink_to("ports")
    assert list(read_folder(folder)) == ["SKILL.md", "harbours/brest.txt", "home.txt", "ports/brest.txt"]


@pytest.mark.parametrize(
    ("target", "problem"),
    [
        ("../tides-private/notes.txt", "leaves"),
        ("../tides-private", "leaves"),
        (".git/config", "leave out"),
        (".", "contains it"),
        ("absent", "cannot be read"),
        ("link", "cannot be read"),
    ],
)
def test_other_links_are_refused_by_name(folder, target, problem):
    write(folder.parent / "tides-private/notes.txt")
    write(folder / ".git/config")
    (folder / "link").symlink_to(target)
    with pytest.raises(Invalid, match=f"^link: .*{problem}"):
        read_folder(folder)


def test_a_pipe_is_refused_without_being_opened(folder):
    os.mkfifo(folder / "pipe")
    with pytest.raises(Invalid, match=r"^pipe: a special file"):
        read_folder(folder)


def test_the_name_must_be_the_folders(folder):
    with pytest.raises(Invalid, match="name: 'tides' must equal the folder's name, 'waves'"):
        read_folder(folder.rename(folder.parent / "waves"))


def test_the_folder_can_be_the_current_one_or_a_link(folder, monkeypatch):
    (folder.parent / "current").symlink_to(folder)
    monkeypatch.chdir(folder)
    assert read_folder(Path()) == read_folder(folder.parent / "current") == {"SKILL.md": MANIFEST}


@pytest.mark.parametrize(("name", "problem"), [("absent", "cannot be read"), ("SKILL.md", "not a folder")])
def test_a_path_that_is_no_folder_is_refused(folder, name, problem):
    with pytest.raises(Invalid, match=f"{name}: {problem}"):
        read_folder(folder / name)


def test_the_size_limit_is_exact(folder):
    room = MAX_SKILL_BYTES - len(MANIFEST)
    write(folder / "chart.bin", bytes(room))
    assert len(read_folder(folder)["chart.bin"]) == room
    write(folder / "chart.bin", bytes(room + 1))
    with pytest.raises(Invalid, match=r"^chart\.bin: takes the skill over"):
        read_folder(folder)


@pytest.mark.parametrize(
    ("make", "count", "kind"), [(Path.touch, MAX_FILES, "files"), (Path.mkdir, MAX_FOLDERS + 1, "folders")]
)
def test_too_many_entries_are_refused(folder, make, count, kind):
    for i in range(count):
        make(folder / str(i))
    with pytest.raises(Invalid, match=f"at most 200 {kind}"):
        read_folder(folder)
