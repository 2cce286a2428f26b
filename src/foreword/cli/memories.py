"""`foreword memories` and `foreword feedback`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from foreword.cli.connection import AnyUser, Collection, Cursor, Data, Json, Limit, Scope, connect
from foreword.cli.output import fields, listing, report, table
from foreword.contracts.replies import Kind, Tier
from foreword.errors import Invalid

if TYPE_CHECKING:
    from foreword.client.options import MemoryChanges

app = typer.Typer()
memories = typer.Typer(
    help="Add, read and correct memories.\n\nExample: foreword memories list --user ada", no_args_is_help=True
)
app.add_typer(memories, name="memories")

Slot = Annotated[str | None, typer.Option(help="A name that holds one value, such as home_city.")]
Expiry = Annotated[str | None, typer.Option(metavar="TIME", help="Such as 2030-01-01T00:00:00Z, or never.")]


@memories.command()
def add(
    text: str,
    user: AnyUser = None,
    collection: Collection = None,
    kind: Kind | None = None,
    slot: Slot = None,
    scope: Scope = None,
    expires_at: Expiry = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Add a memory and print its id. Writing to a slot replaces its value.

    Example: foreword memories add "Lives in Lisbon." --user ada --slot home_city
    """
    with connect(data) as client:
        memory = client.add_memory(
            user, text, collection=collection, kind=kind, slot=slot, scope=scope, expires_at=_time(expires_at)
        )
    report(memory, as_json, memory["id"])


@memories.command("list")
def list_memories(
    user: AnyUser = None,
    collection: Collection = None,
    kind: Kind | None = None,
    tier: Tier | None = None,
    status: Literal["current", "outdated", "withdrawn", "any"] = "current",
    slot: Slot = None,
    scope: Scope = None,
    limit: Limit = 50,
    cursor: Cursor = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """List a user's or a collection's memories, newest first.

    Example: foreword memories list --user ada --tier consolidated
    """
    with connect(data) as client:
        page = client.list_memories(
            user,
            collection=collection,
            kind=kind,
            tier=tier,
            status=status,
            slot=slot,
            scope=scope,
            limit=limit,
            cursor=cursor,
        )
    listing(page, as_json, "id", "kind", "tier", "scope", "slot", "text")


@memories.command()
def show(memory_id: str, data: Data = None, as_json: Json = False) -> None:
    """Show a memory with its sources.

    Example: foreword memories show mem_0000000100000000
    """
    with connect(data) as client:
        memory = client.get_memory(memory_id)
    report(memory, as_json, fields(memory))


@memories.command()
def edit(
    memory_id: str,
    text: str | None = None,
    kind: Kind | None = None,
    expires_at: Expiry = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Change a memory.

    Example: foreword memories edit mem_0000000100000000 --text "Lives in Porto."
    """
    changes: MemoryChanges = {}
    if text is not None:
        changes["text"] = text
    if kind is not None:
        changes["kind"] = kind
    if expires_at is not None:
        changes["expires_at"] = _time(expires_at)
    if not changes:
        raise Invalid("nothing to change: give --text, --kind or --expires-at")
    with connect(data) as client:
        memory = client.edit_memory(memory_id, **changes)
    report(memory, as_json, fields(memory))


@memories.command()
def delete(memory_id: str, data: Data = None) -> None:
    """Delete a memory for good.

    Example: foreword memories delete mem_0000000100000000
    """
    with connect(data) as client:
        client.delete_memory(memory_id)
    typer.echo("Deleted.")


@memories.command()
def history(memory_id: str, data: Data = None, as_json: Json = False) -> None:
    """Show what happened to a memory, and its other values.

    Example: foreword memories history mem_0000000100000000
    """
    with connect(data) as client:
        reply = client.get_history(memory_id)
    events = table(reply["results"], "at", "memory_id", "action", "actor", "text")
    report(reply, as_json, f"{events}\n\n{table(reply['versions'], 'id', 'status', 'text')}")


@memories.command()
def undo(memory_id: str, data: Data = None, as_json: Json = False) -> None:
    """Take back a replacement, given the old value's id or the new one's.

    Example: foreword memories undo mem_0000000100000000
    """
    with connect(data) as client:
        memory = client.undo(memory_id)
    report(memory, as_json, fields(memory))


@app.command()
def feedback(
    verdict: Literal["helpful", "wrong"],
    memory: Annotated[str | None, typer.Option(metavar="ID", help="About this memory.")] = None,
    receipt: Annotated[str | None, typer.Option(metavar="ID", help="About what this prompt showed.")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Say that a memory helped, or withdraw a wrong one.

    Example: foreword feedback wrong --memory mem_0000000100000000
    """
    with connect(data) as client:
        noted = client.feedback(verdict, memory_id=memory, receipt_id=receipt)
    report(noted, as_json, fields(noted) or "That prompt showed no memory.")


def _time(expiry: str | None) -> str | None:
    return None if expiry == "never" else expiry
