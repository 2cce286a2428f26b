"""`foreword serve`."""

import gc
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from typing import Annotated

import typer

from foreword.cli.store import Folder
from foreword.contracts.local import DEFAULT_PORT, announce
from foreword.startup import few_collections

SCANNER_DELAY_SECONDS = 1

app = typer.Typer()


@app.command()
def serve(
    data: Folder = None,
    port: Annotated[int, typer.Option(min=0, max=65535)] = DEFAULT_PORT,
    host: str = "127.0.0.1",
) -> None:
    """Run the HTTP API; with no fleet configured, its workers too.

    Example: foreword serve --data ./memory --port 8420
    """
    with ExitStack() as opened:
        with few_collections():
            run = _start(opened, data, host, port)
            gc.freeze()  # what is loaded by now lasts as long as the process
        run()


def _start(opened: ExitStack, data: Folder, host: str, port: int) -> Callable[[], None]:
    """Gives what serves until the process is told to stop."""
    from foreword.api.server import listen, make_server
    from foreword.engine import Engine
    from foreword.logs import start_logging
    from foreword.settings import load_settings
    from foreword.text.secrets import load_scanner

    settings = load_settings(data=data)
    start_logging(settings.log_level)
    # A request gives up the interpreter at each statement, and may wait this long to get it back.
    sys.setswitchinterval(0.0005)
    listener = opened.enter_context(listen(host, port))
    engine = Engine(settings, meanwhile=lambda: import_module("foreword.api.application"))
    opened.enter_context(engine)
    from foreword.workers.embedded import run_workers  # most of which the app has loaded by now

    run_workers(engine)
    server = make_server(engine)
    if not settings.fleet:
        engine.enter_context(announce(settings.data, *listener.getsockname()[:2]))
    # Uvicorn raises the signal again once it has stopped, which must not cut the engine's closing short.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, server.handle_exit)
    typer.echo(f"Foreword is at http://{host}:{listener.getsockname()[1]}", err=True)
    # Or else the first message with a key waits for it. Requests that waited for the start go first.
    (loading := threading.Timer(SCANNER_DELAY_SECONDS, load_scanner)).start()
    engine.callback(loading.cancel)
    return lambda: server.run([listener])
