"""Reads a skill from disk, and nothing outside its folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from foreword.errors import Invalid
from foreword.skills.manifest import MANIFEST, MAX_SKILL_BYTES, check_file, parse_skill

MAX_FOLDERS = 200

_LITTER = {".git", "__pycache__", "__macosx", ".ds_store", ".directory", "thumbs.db", "desktop.ini", "icon\r"}
_LITTER_PREFIXES = ("._", "~$", ".~lock.")


def read_folder(path: Path) -> dict[str, bytes]:
    """Return a valid skill's files (relative POSIX path to content), or raise Invalid."""
    root = _resolve(path, str(path))
    files: dict[str, bytes] = {}
    size = 0
    try:
        if not root.is_dir():
            raise Invalid(f"{path}: not a folder. Give the folder that holds {MANIFEST}.")
        for name, source in _walk(root):
            with source.open("rb") as file:
                files[name] = file.read(MAX_SKILL_BYTES - size + 1)
            size += len(files[name])
            check_file(name, files_so_far=len(files), bytes_so_far=size)
    except OSError as error:
        raise Invalid(f"{error.filename or path}: cannot be read: {error.strerror}.") from None
    name = parse_skill(files).name
    if name not in (path.name, root.name):  # They differ for `.` and for a link to the folder.
        raise Invalid(f"{MANIFEST}: name: {name!r} must equal the folder's name, {root.name!r}.")
    return dict(sorted(files.items()))


def _walk(root: Path) -> Iterator[tuple[str, Path]]:
    """Each file's path within the skill, and the regular file that it stands for."""
    folders = [("", root)]
    for prefix, folder in folders:
        for entry in sorted(folder.iterdir()):
            if _is_litter(entry.name):
                continue
            name = prefix + entry.name
            target = _resolve(entry, name)
            if not target.is_relative_to(root):
                raise Invalid(f"{name}: a link that leaves the skill's folder. Copy the file in instead.")
            if any(map(_is_litter, target.relative_to(root).parts)):
                raise Invalid(f"{name}: a link to something that skills leave out, such as .git.")
            if target.is_file():
                yield name, target
            elif not target.is_dir():
                raise Invalid(f"{name}: a special file. A skill holds only regular files.")
            elif folder.is_relative_to(target):
                raise Invalid(f"{name}: a link to a folder that contains it.")
            elif len(folders) > MAX_FOLDERS:
                raise Invalid(f"{name[:60]}: a skill can have at most {MAX_FOLDERS} folders.")
            else:
                folders.append((f"{name}/", target))


def _resolve(path: Path, name: str) -> Path:
    try:
        # Unlike Path.resolve, this raises OSError for a loop of links in every Python version.
        return Path(os.path.realpath(path, strict=True))
    except OSError as error:
        raise Invalid(f"{name}: cannot be read: {error.strerror}.") from None


def _is_litter(name: str) -> bool:
    return name.lower() in _LITTER or name.startswith(_LITTER_PREFIXES)
