"""`foreword skills`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from foreword.cli.connection import AnyUser, Data, Json, connect
from foreword.cli.output import listing, report

app = typer.Typer()
skills = typer.Typer(
    help="Add, check and enable Agent Skills.\n\nExample: foreword skills add ./refunds --enable",
    no_args_is_help=True,
)
app.add_typer(skills, name="skills")

Folder = Annotated[Path, typer.Argument(help="The folder that holds SKILL.md.")]


def _read(folder: Path) -> tuple[str, dict[str, bytes]]:
    from foreword.skills.folder import read_folder
    from foreword.skills.manifest import parse_skill

    skill = parse_skill(files := read_folder(folder))
    for warning in skill.warnings:
        print(f"foreword: {warning}", file=sys.stderr)
    return skill.name, files


@skills.command()
def add(
    folder: Folder,
    enable: Annotated[bool, typer.Option("--enable", help="Also enable it for the tenant.")] = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Store a folder as its skill's newest version.

    Example: foreword skills add ./refunds --enable
    """
    _, files = _read(folder)
    with connect(data) as client:
        skill = client.add_skill(files)
        if enable:
            skill = client.enable_skill(skill["name"])
    state = "enabled" if skill["enabled"] else "not enabled"
    report(skill, as_json, f"{skill['name']} is at version {skill['version']}, and is {state}.")


@skills.command()
def check(folder: Folder, as_json: Json = False) -> None:
    """Check a folder without storing it. This needs no service.

    Example: foreword skills check ./refunds
    """
    name, files = _read(folder)
    report({"name": name, "files": list(files)}, as_json, f"{name} is valid. Files: {', '.join(files)}")


@skills.command("list")
def list_skills(user: AnyUser = None, data: Data = None, as_json: Json = False) -> None:
    """List skills, and whether each is enabled for the tenant or a user.

    Example: foreword skills list --user ada
    """
    with connect(data) as client:
        listing(client.list_skills(user), as_json, "name", "version", "enabled", "description")


@skills.command()
def enable(name: str, user: AnyUser = None, data: Data = None, as_json: Json = False) -> None:
    """Give a skill to new sessions.

    Example: foreword skills enable refunds --user ada
    """
    with connect(data) as client:
        report(client.enable_skill(name, user_id=user), as_json, f"{name} is enabled.")


@skills.command()
def disable(name: str, user: AnyUser = None, data: Data = None, as_json: Json = False) -> None:
    """Keep a skill out of new sessions.

    Example: foreword skills disable refunds
    """
    with connect(data) as client:
        report(client.enable_skill(name, enabled=False, user_id=user), as_json, f"{name} is disabled.")
