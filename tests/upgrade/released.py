"""The files that `recipe.py` had release 0.1.0 write, unpacked for a test."""

import json
import lzma
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import psycopg

from tests.harness import Service

FILES = Path(__file__).parent / "0.1.0"


def read(name):
    return lzma.decompress((FILES / f"{name}.xz").read_bytes())


SEEN = json.loads(read("seen.json"))  # the release's own answers, just before it stopped


def unpack_folder(parent):
    subprocess.run(["tar", "-xC", parent], input=read("folder.tar"), check=True)
    return parent / "data"


def load_postgresql(url):
    with psycopg.connect(url.replace("+psycopg", "")) as connection:
        connection.execute(read("postgresql.sql"))
        connection.execute("RESET ALL")  # a pooler would hand the dump's settings to its next client
    return url


def serve(data, database_url=None, **options):
    """On the day the files were written, so that nothing in them has aged."""
    ahead = datetime.fromisoformat(SEEN["at"]) - datetime.now(UTC)
    return Service(data, database_url, ahead=ahead, **options)
