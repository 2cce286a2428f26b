"""The Python client."""

from foreword.client.chat import AsyncChat, Chat, Context
from foreword.client.clients import AsyncForeword, Foreword

__all__ = ["AsyncChat", "AsyncForeword", "Chat", "Context", "Foreword"]
