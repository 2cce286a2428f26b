"""`foreword documents` and `foreword collections`."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from foreword.cli.connection import AnyUser, Collection, Cursor, Data, Json, Limit, Scope, connect
from foreword.cli.output import listing, printable, report
from foreword.contracts.documents import FORMATS, MAX_DOCUMENT_BYTES, DocumentStored
from foreword.errors import Invalid, NotFound, TooLarge
from foreword.text.digests import digest

if TYPE_CHECKING:
    from foreword.contracts.replies import Page

T = TypeVar("T")

app = typer.Typer()
documents = typer.Typer(
    help="Keep files to recall from.\n\nExample: foreword documents sync handbook/ --collection handbook",
    no_args_is_help=True,
)
collections = typer.Typer(
    help="List and erase what users share.\n\nExample: foreword collections list", no_args_is_help=True
)
app.add_typer(documents, name="documents")
app.add_typer(collections, name="collections")


@documents.command()
def put(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    collection: Collection = None,
    user: AnyUser = None,
    scope: Scope = None,
    name: Annotated[str | None, typer.Option(help="The file's own by default.")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Store a Markdown, text, HTML or PDF file, in place of any document of that name.

    Example: foreword documents put refunds.pdf --collection handbook
    """
    with connect(data) as client:
        format = FORMATS.get(file.suffix.lower())
        stored = client.put_document(
            name or file.name, _read(file), collection=collection, user_id=user, scope=scope, format=format
        )
    _tell_of_unread(stored)
    report(
        stored,
        as_json,
        "{name}: {passages:,} passages, {added:,} added, {removed:,} removed".format(**stored),
    )


@documents.command()
def sync(
    folder: Annotated[Path, typer.Argument(metavar="DIR", exists=True, file_okay=False)],
    collection: Collection = None,
    user: AnyUser = None,
    scope: Scope = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Put a folder's files, and delete the documents that came from it and are no longer there.

    A file that cannot be read is named, and keeps the version that is stored.

    Example: foreword documents sync handbook/ --collection handbook
    """
    from rich.console import Console
    from rich.progress import track

    found = dict(_files(folder))
    if not (files := {name: path for name, path in found.items() if path.suffix.lower() in FORMATS}):
        raise Invalid(f"{folder} holds no Markdown, text, HTML or PDF file")
    # By its whole path, as many folders share a name, and hashed, as whoever reads the collection sees it.
    mark, console = {"folder": digest(str(folder.resolve()))}, Console(stderr=True)
    counts = Counter(added=0, changed=0, unchanged=0, deleted=0, failed=0, skipped=len(found) - len(files))
    with connect(data) as client:
        listed = _every(partial(client.list_documents, collection=collection, user_id=user))
        held = {entry["name"]: entry for entry in listed if entry["scope"] == scope}
        for name in track(files, "Syncing", console=console, transient=True, disable=not console.is_terminal):
            try:
                stored = client.put_document(
                    name, _read(files[name]), collection=collection, user_id=user, scope=scope, metadata=mark
                )
            except (Invalid, TooLarge) as error:
                typer.echo(printable(f"{name}: {error}"), err=True)
                counts["failed"] += 1
                continue
            _tell_of_unread(stored)
            differs = stored["added"] or stored["removed"]
            counts["added" if name not in held else "changed" if differs else "unchanged"] += 1
        for name, entry in held.items():
            if name not in files and entry["metadata"] == mark:
                client.delete_document(name, collection=collection, user_id=user, scope=scope)
                counts["deleted"] += 1
    report(counts, as_json, ", ".join(f"{count:,} {what}" for what, count in counts.items()))
    if counts["failed"]:
        raise typer.Exit(1)


@documents.command("list")
def list_documents(
    collection: Collection = None,
    user: AnyUser = None,
    limit: Limit = 100,
    cursor: Cursor = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """List a collection's or a user's documents.

    Example: foreword documents list --collection handbook
    """
    with connect(data) as client:
        page = client.list_documents(collection=collection, user_id=user, limit=limit, cursor=cursor)
    listing(page, as_json, "updated_at", "passages", *(["scope"] if user else []), "name")


@documents.command()
def delete(
    name: str, collection: Collection = None, user: AnyUser = None, scope: Scope = None, data: Data = None
) -> None:
    """Delete a document, and its passages from every prompt.

    Example: foreword documents delete refunds.pdf --collection handbook
    """
    with connect(data) as client:
        client.delete_document(name, collection=collection, user_id=user, scope=scope)
    typer.echo("Deleted.")


@collections.command("list")
def list_collections(
    limit: Limit = 100, cursor: Cursor = None, data: Data = None, as_json: Json = False
) -> None:
    """List the collections that the key may read.

    Example: foreword collections list --json
    """
    with connect(data) as client:
        listing(client.list_collections(limit=limit, cursor=cursor), as_json, "created_at", "name")


@collections.command()
def erase(
    name: str,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Erase a collection with its memories and documents.

    Example: foreword collections erase handbook --yes
    """
    with connect(data) as client:
        if all(entry["name"] != name for entry in _every(client.list_collections)):
            raise NotFound(f"nothing was erased: this key reaches no collection {name!r}")
        if not yes:
            typer.confirm(printable(f"Erase the collection {name}, for every user?"), abort=True, err=True)
        erased = client.erase_collection(name)
    report(erased, as_json, f"Erased {erased['memories']:,} memories.")


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    """No hidden one, and no link that leads out. A folder that cannot be read stops the sync."""

    def refuse(error: OSError) -> None:
        raise Invalid(f"{error.filename} cannot be read: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if path.is_file() and path.resolve().is_relative_to(folder.resolve()):
                yield path.relative_to(folder).as_posix(), path


def _read(file: Path) -> bytes:
    """One byte past the limit is enough for the client to refuse it."""
    try:
        with file.open("rb") as opened:
            return opened.read(MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise Invalid(f"the file cannot be read: {error.strerror}") from None


def _every(list_page: Callable[..., "Page[T]"]) -> Iterator[T]:
    cursor = None
    while True:
        page = list_page(limit=1000, cursor=cursor)
        yield from page["results"]
        if not (cursor := page["next_cursor"]):
            return


def _tell_of_unread(stored: DocumentStored) -> None:
    if stored["unread"]:
        pages = ", ".join(stored["unread"])
        typer.echo(printable(f"{stored['name']}: no text, so perhaps scanned: {pages}"), err=True)
