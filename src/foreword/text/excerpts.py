"""Shortening a text while saying so."""


def excerpt(text: str, limit: int) -> str:
    """The start and end of a text that is longer than `limit` characters."""
    if len(text) <= limit:
        return text
    head, tail = limit * 2 // 3, limit // 3
    return f"{text[:head]}\n[{len(text) - head - tail:,} characters left out]\n{text[len(text) - tail :]}"
