"""`foreword review`: settle what extraction was unsure of."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from foreword.cli.connection import Data, Json, connect, emit, show

app = typer.Typer(
    name="review",
    help="List, accept, edit or reject what waits for review.",
    epilog="Example: foreword review list --user ada",
    no_args_is_help=True,
)

ProposalId = Annotated[str, typer.Argument(metavar="ID", help="From `foreword review list`.")]


@app.command("list", epilog="Example: foreword review list --user ada")
def list_proposals(
    user: Annotated[str | None, typer.Option("--user", "-u", metavar="ID", help="Only this user's.")] = None,
    limit: Annotated[int, typer.Option(help="How many to list.")] = 100,
    cursor: Annotated[str | None, typer.Option(help="Go on from an earlier listing.")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Show what is waiting, newest first."""
    query = {"user_id": user, "limit": limit, "cursor": cursor}
    with connect(data) as client:
        page = client.call("GET", "/v1/review", query={k: v for k, v in query.items() if v is not None})
    if as_json:
        emit(page)
        return
    for proposal in page["results"]:
        show(f"{proposal['id']}  {proposal['user_id']}  {proposal['type']}: {proposal['text']}")
        if proposal["quote"]:
            show(f"  said: {proposal['quote']}")
        show(f"  waits because {proposal['reason']}")
    if not page["results"]:
        show("Nothing is waiting for review.")
    if page["next_cursor"]:
        show(f"There is more: add --cursor {page['next_cursor']}")


@app.command(epilog="Example: foreword review accept prop_000000000000002a")
def accept(id: ProposalId, data: Data = None) -> None:
    """Accept a proposal as it stands."""
    _report(_settle(data, id, "accept", {}))


@app.command(epilog='Example: foreword review edit prop_000000000000002a "I swim on Fridays."')
def edit(
    id: ProposalId, text: Annotated[str, typer.Argument(help="The better wording.")], data: Data = None
) -> None:
    """Accept a fact or a memory in other words."""
    _report(_settle(data, id, "accept", {"text": text}))


@app.command(epilog="Example: foreword review reject prop_000000000000002a")
def reject(id: ProposalId, data: Data = None) -> None:
    """Reject a proposal. It is not made again."""
    _settle(data, id, "reject", {})
    show("Rejected.")


def _settle(data: Path | None, id: str, action: str, body: dict[str, str]) -> Any:
    with connect(data) as client:
        return client.call("POST", f"/v1/review/{quote(id, safe='')}/{action}", body=body)


def _report(accepted: Any) -> None:
    memory = accepted["memory"]
    show(f"Accepted as {memory['id']}: {memory['text']}" if memory else "Accepted.")
