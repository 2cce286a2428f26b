"""Sparing a start the garbage collector, which would walk everything that is loaded, again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

YOUNG_OBJECTS = 500_000  # more than a start makes, yet a bound on the garbage of a long upgrade


@contextmanager
def few_collections() -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
