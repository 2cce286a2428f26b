"""Where a service on this machine keeps its data and key. The client imports this, so it stays light."""

import ipaddress
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

DEFAULT_DATA = Path("foreword-data")
DEFAULT_PORT = 8420


def new_key() -> str:
    return f"fw_{secrets.token_urlsafe(32)}"


def stored_key(data: Path) -> str | None:
    try:
        return (data / "api-key").read_text(encoding="utf-8-sig").strip() or None
    except (FileNotFoundError, NotADirectoryError):
        return None


def ensure_key(data: Path) -> str:
    """The folder's key, written for its owner's eyes only on first use."""
    if key := stored_key(data):
        return key
    key = new_key()
    with os.fdopen(os.open(data / "api-key", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(key + "\n")
    return key


def is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@contextmanager
def announce(data: Path, host: str, port: int) -> Iterator[None]:
    """Tell this machine's clients where the folder is served, for as long as it is."""
    from filelock import FileLock

    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    (data / "url").write_text(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
    with FileLock(data / "url.lock"):
        yield
    (data / "url").unlink(missing_ok=True)


def served_url(data: Path) -> str | None:
    """Where a running service announced the folder. One that was killed leaves its URL, but not its lock."""
    try:
        url = (data / "url").read_text(errors="replace")
    except OSError:
        return None
    from filelock import FileLock, Timeout

    try:
        with FileLock(data / "url.lock", blocking=False):
            return None
    except Timeout:
        return url if is_loopback(url) else None
