"""Where a service on this machine keeps its data and key. The client imports this, so it stays light."""

import os
import secrets
from pathlib import Path

DEFAULT_DATA = Path("foreword-data")
DEFAULT_PORT = 8420


def stored_key(data: Path) -> str | None:
    try:
        return (data / "api-key").read_text(encoding="utf-8-sig").strip() or None
    except FileNotFoundError:
        return None


def ensure_key(data: Path) -> str:
    """The folder's key, written for its owner's eyes only on first use."""
    if key := stored_key(data):
        return key
    key = f"fw_{secrets.token_urlsafe(32)}"
    with os.fdopen(os.open(data / "api-key", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(key + "\n")
    return key
