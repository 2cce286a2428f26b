"""Foreword: a memory service for LLM agents."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["AsyncChat", "AsyncForeword", "Chat", "Context", "Foreword"]

if TYPE_CHECKING:
    from foreword.client import AsyncChat, AsyncForeword, Chat, Context, Foreword
else:

    def __getattr__(name: str) -> object:
        """The client is loaded on first use, so that the service and `--help` do not pay for it."""
        if name not in __all__:
            raise AttributeError(f"module 'foreword' has no attribute {name!r}")
        return getattr(import_module("foreword.client"), name)
