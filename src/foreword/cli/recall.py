"""`foreword search`, `context` and `profile`, and `foreword receipts`: what a model gets, or got."""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer

from foreword.cli.connection import (
    Collections,
    Cursor,
    Data,
    Json,
    Limit,
    Scope,
    Scopes,
    SessionId,
    UserId,
    connect,
)
from foreword.cli.output import fields, listing, report, table
from foreword.contracts.replies import Kind, Result
from foreword.errors import Invalid

app = typer.Typer()
receipts = typer.Typer(
    help="See what the model saw, and why.\n\nExample: foreword receipts list --user ada --session trip",
    no_args_is_help=True,
)
app.add_typer(receipts, name="receipts")

Budget = Annotated[int | None, typer.Option("--budget", metavar="TOKENS", help="A ceiling on memory.")]


@app.command()
def search(
    query: str,
    user: UserId,
    collections: Collections = None,
    limit: Limit = 10,
    budget: Budget = None,
    kind: Kind | None = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help='What "last week" counts from.')] = None,
    as_of: Annotated[str | None, typer.Option(metavar="TIME", help="Answer as things stood then.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only from then on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only up to then.")] = None,
    metadata: Annotated[str | None, typer.Option(metavar="JSON", help='As in {"rank": {"gte": 3}}.')] = None,
    scopes: Scopes = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show the parts of each score.")] = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Find a user's memories, best first. Looking is not use.

    Example: foreword search "where does she live" --user ada
    """
    try:
        conditions = json.loads(metadata) if metadata else None
    except ValueError:
        raise Invalid("--metadata: must be a JSON object") from None
    with connect(data) as client:
        reply = client.search(
            user,
            query,
            limit=limit,
            budget_tokens=budget,
            kinds=[kind] if kind else None,
            at=at,
            as_of=as_of,
            collections=collections,
            since=since,
            until=until,
            metadata=conditions,
            scopes=scopes,
            explain=explain,
            preview=True,
        )
    rows = [_row(found) for found in reply["results"]]
    origin = ["from"] if any(row["from"] for row in rows) else []
    text = table(rows, "score", "id", "at", "role", *origin, "text")
    for name in reply.get("unknown_collections", ()):
        typer.echo(f"There is no collection {name}.", err=True)
    if explain:
        text += "\n\n" + fields({found["id"]: found.get("explain") for found in reply["results"]})
    report(reply, as_json, text)


@app.command()
def context(
    user: UserId,
    session: SessionId,
    collections: Collections = None,
    system: Annotated[str | None, typer.Option(help="The application's system prompt.")] = None,
    budget: Budget = None,
    scopes: Scopes = None,
    record: Annotated[
        bool, typer.Option("--record", help="Move the session on and count as use, as a real turn does.")
    ] = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Preview the request for a session's next turn.

    Example: foreword context --user ada --session trip --system "You are a travel agent."
    """
    with connect(data) as client:
        reply = client.session(user, session).context(
            system=system, scopes=scopes, collections=collections, budget_tokens=budget, preview=not record
        )
    figures = fields({"tokens": reply.tokens, "receipt": reply.receipt_id})
    report(vars(reply), as_json, "\n".join([*_prompt(reply.request), "", figures]))


@app.command()
def profile(user: UserId, scope: Scope = None, data: Data = None, as_json: Json = False) -> None:
    """Show what a new session would have pinned.

    Example: foreword profile --user ada
    """
    with connect(data) as client:
        reply = client.get_profile(user, scope=scope)
    report(reply, as_json, reply["text"] or "(nothing is pinned)")


@receipts.command("list")
def list_receipts(
    user: UserId,
    session: SessionId,
    limit: Limit = 50,
    cursor: Cursor = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """List a session's receipts.

    Example: foreword receipts list --user ada --session trip
    """
    with connect(data) as client:
        page = client.list_receipts(user, session, limit=limit, cursor=cursor)
    rows = [
        {**entry, "tokens": entry["tokens"]["total"], "rebuilt": ", ".join(entry["rebuilt"]) or None}
        for entry in page["results"]
    ]
    listing(
        page if as_json else {**page, "results": rows}, as_json, "id", "at", "tokens", "preview", "rebuilt"
    )


@receipts.command("show")
def show_receipt(receipt_id: str, data: Data = None, as_json: Json = False) -> None:
    """Show a request as it was sent, and why each candidate was shown or dropped.

    Example: foreword receipts show rcpt_00a6ed6d085ec2d1
    """
    with connect(data) as client:
        receipt = client.get_receipt(receipt_id)
    about = fields({name: value for name, value in receipt.items() if name not in ("request", "candidates")})
    candidates = table(receipt["candidates"], "memory_id", "score", "tier", "tokens", "decision")
    report(
        receipt, as_json, "\n".join([about, "", *_prompt(receipt["request"]), "", "Candidates:", candidates])
    )


@receipts.command()
def compare(earlier_id: str, later_id: str, data: Data = None, as_json: Json = False) -> None:
    """Show where a later request stopped sharing an earlier one's cached prefix.

    Example: foreword receipts compare rcpt_00a6ed6d085ec2d1 rcpt_003f1c9b7a20e544
    """
    with connect(data) as client:
        reply = client.compare_receipts(earlier_id, later_id)
    report(reply, as_json, fields(reply))


def _row(found: Result) -> dict[str, Any]:
    origin = " / ".join(filter(None, (found["collection"], found["document"], found["section"])))
    return {**found, "score": f"{found['score']:.2f}", "at": found["at"][:10], "from": origin or None}


def _prompt(request: Mapping[str, Any]) -> Iterator[str]:
    """In any of the three formats. What is not text is shown as JSON."""
    if tools := request.get("tools"):
        names = (tool.get("function", tool).get("name") or tool.get("type") for tool in tools)
        yield "--- tools: " + ", ".join(map(str, names))
    system = request.get("system") or request.get("instructions")
    turns = request.get("messages") or request.get("input", [])
    for turn in [{"role": "system", "content": system}, *turns] if system else turns:
        if "role" not in turn:  # an item of the Responses API, such as a tool call
            yield f"--- {turn.get('type')}\n{json.dumps(turn, ensure_ascii=False)}"
            continue
        yield f"--- {turn['role']}"
        content = turn.get("content") or []
        blocks = [{"text": content}] if isinstance(content, str) else content
        for block in [*blocks, *turn.get("tool_calls", ())]:
            yield block["text"] if "text" in block else json.dumps(block, ensure_ascii=False)
            if cache := block.get("cache_control"):
                yield f"--- cached up to here for {cache.get('ttl', '5m')}"
