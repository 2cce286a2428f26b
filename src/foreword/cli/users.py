"""`foreword users`, `scopes`, `sessions`, `erase` and `retention`: who is remembered, and for how long."""

import json
from typing import Annotated

import typer

from foreword.cli.connection import AnyUser, Cursor, Data, Json, Limit, Scope, UserId, connect
from foreword.cli.output import fields, listing, report, show, table
from foreword.errors import Invalid, NotFound

app = typer.Typer()


@app.command()
def users(limit: Limit = 100, cursor: Cursor = None, data: Data = None, as_json: Json = False) -> None:
    """List users.

    Example: foreword users --json
    """
    with connect(data) as client:
        listing(client.list_users(limit=limit, cursor=cursor), as_json, "created_at", "user_id")


@app.command()
def scopes(user: UserId, data: Data = None, as_json: Json = False) -> None:
    """List a user's scopes.

    Example: foreword scopes --user ada
    """
    with connect(data) as client:
        reply = client.list_scopes(user)
    report(reply, as_json, table(reply["results"], "scope", "sessions", "memories"))


@app.command()
def sessions(
    session_id: Annotated[str | None, typer.Argument(help="Show this one's summary and turns.")] = None,
    user: AnyUser = None,
    scope: Scope = None,
    limit: Limit = 100,
    cursor: Cursor = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """List sessions, or show one.

    Example: foreword sessions trip --user ada
    """
    if session_id is None:
        with connect(data) as client:
            page = client.list_sessions(user, scope=scope, limit=limit, cursor=cursor)
        listing(page, as_json, "last_at", "user_id", "session_id", "scope")
        return
    if user is None:
        raise Invalid("--user is needed to show a session")
    with connect(data) as client:
        session = client.get_session(user, session_id, limit=limit, cursor=cursor)
    about = fields({name: value for name, value in session.items() if name != "turns"})
    report(session, as_json, about)
    for turn in [] if as_json else session["turns"]:
        content = turn["content"]
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        show(f"--- {turn['role']}, {turn['at']}, {turn['id']}\n{text}")


@app.command()
def erase(
    user: UserId,
    scope: Scope = None,
    session: Annotated[str | None, typer.Option("--session", "-s", metavar="ID", help="Only this.")] = None,
    message: Annotated[str | None, typer.Option(metavar="ID", help="Only this, of that session.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Erase a user, scope, session or message, and all derived from it.

    Example: foreword erase --user ada --session trip --yes
    """
    with connect(data) as client:
        kept = client.get_user(user)  # which fails for a misspelt id, where erasing would succeed
        what = f"user {user!r}"
        what = what if scope is None else f"scope {scope!r} of {what}"
        if session is not None:
            what = f"session {session!r} of {what}"
            what = what if message is None else f"message {message!r} in {what}"
        elif scope is None:
            what += " (sessions: {sessions:,}, messages: {messages:,}, memories: {memories:,})".format(**kept)
        if not yes:
            typer.confirm(f"Erase {what}? It cannot be undone.", abort=True, err=True)
        erased = client.erase(user, scope=scope, session_id=session, message_id=message)
    if (session, scope) != (None, None) and not any(erased.values()):
        raise NotFound(f"nothing was erased: there is no {what}")
    report(erased, as_json, fields(erased))


Unused = Annotated[float | None, typer.Option(metavar="DAYS", help="Keep this tier so long after last use.")]


@app.command()
def retention(
    user: AnyUser = None,
    recent: Unused = None,
    consolidated: Unused = None,
    archived: Unused = None,
    max_age: Annotated[float | None, typer.Option(metavar="DAYS", help="Keep nothing longer.")] = None,
    clear: Annotated[
        bool, typer.Option("--clear", help="Drop the other horizons. A user left with none has the tenant's.")
    ] = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Show or change how long memories are kept.

    Example: foreword retention --recent 90 --archived 365
    """
    with connect(data) as client:
        horizons = {} if clear else client.get_retention(user)
        if recent is not None:
            horizons["recent_days"] = recent
        if consolidated is not None:
            horizons["consolidated_days"] = consolidated
        if archived is not None:
            horizons["archived_days"] = archived
        if max_age is not None:
            horizons["max_age_days"] = max_age
        if clear or (recent, consolidated, archived, max_age) != (None,) * 4:
            horizons = client.set_retention(user, **horizons)
    report(horizons, as_json, fields(horizons) or "No horizon: nothing is deleted for its age.")
