"""Serving the app with Uvicorn."""

import errno
import socket

import uvicorn

from foreword.engine import Engine
from foreword.errors import Unavailable


def listen(host: str, port: int) -> socket.socket:
    """Bound before anything slow is loaded, so that a port in use is reported at once."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise Unavailable(f"cannot listen on {host}:{port}: {cause}") from None


def make_server(engine: Engine) -> uvicorn.Server:
    from foreword.api.application import create_app  # slow, so it can be loaded along with the model

    # No access log: a URL may hold a user's id.
    config = uvicorn.Config(
        create_app(engine),
        log_config=None,
        lifespan="off",
        ws="none",
        access_log=False,
        timeout_graceful_shutdown=20,
        timeout_keep_alive=75,
    )
    return uvicorn.Server(config)
