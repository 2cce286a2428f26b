"""`foreword review`: settle what agents and language models have proposed."""

from pathlib import Path
from typing import Annotated

import typer

from foreword.cli.connection import AnyUser, Cursor, Data, Json, Limit, connect
from foreword.cli.output import emit, show

app = typer.Typer(
    name="review",
    help="List, accept, edit or reject what waits for review.\n\nExample: foreword review list --user ada",
    no_args_is_help=True,
)

ProposalId = Annotated[str, typer.Argument(metavar="ID", help="From `foreword review list`.")]


@app.command("list")
def list_proposals(
    user: AnyUser = None, limit: Limit = 100, cursor: Cursor = None, data: Data = None, as_json: Json = False
) -> None:
    """Show what is waiting, newest first.

    Example: foreword review list --user ada
    """
    with connect(data) as client:
        page = client.list_review(user, limit=limit, cursor=cursor)
    if as_json:
        emit(page)
        return
    for proposal in page["results"]:
        show(f"{proposal['id']}  {proposal['user_id']}  {proposal['type']}: {proposal['text']}")
        if proposal["collection"]:
            show(f"  for every user of the collection {proposal['collection']}")
        if proposal["quote"]:
            show(f"  said: {proposal['quote']}")
        show(f"  waits because {proposal['reason']}")
    if page["next_cursor"]:
        typer.echo(f"There is more: add --cursor {page['next_cursor']}", err=True)
    elif not page["results"]:
        show("Nothing is waiting for review.")


@app.command()
def accept(id: ProposalId, data: Data = None) -> None:
    """Accept a proposal as it stands.

    Example: foreword review accept prop_000000000000002a
    """
    _accept(data, id, None)


@app.command()
def edit(
    id: ProposalId, text: Annotated[str, typer.Argument(help="The better wording.")], data: Data = None
) -> None:
    """Accept a fact or a memory in other words.

    Example: foreword review edit prop_000000000000002a "I swim on Fridays."
    """
    _accept(data, id, text)


@app.command()
def reject(id: ProposalId, data: Data = None) -> None:
    """Reject a proposal. It is not made again.

    Example: foreword review reject prop_000000000000002a
    """
    with connect(data) as client:
        client.reject(id)
    show("Rejected.")


def _accept(data: Path | None, id: str, text: str | None) -> None:
    with connect(data) as client:
        memory = client.accept(id, text)["memory"]
    show(f"Accepted as {memory['id']}: {memory['text']}" if memory else "Accepted.")
