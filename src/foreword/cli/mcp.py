"""`foreword mcp`."""

import typer

from foreword.cli.connection import Collections, Data, Scope, UserId, connect

app = typer.Typer()


@app.command()
def mcp(user: UserId, scope: Scope = None, collections: Collections = None, data: Data = None) -> None:
    """Serve one user's memory to an MCP host, over standard input and output.

    Example: foreword mcp --user ada --data ./memory
    """
    import asyncio

    from foreword.cli.mcp_server import serve

    with connect(data) as client:
        asyncio.run(serve(client, user, scope, collections))
