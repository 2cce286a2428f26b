"""A token estimate that needs no tokenizer and errs on the high side in any script."""

import string

_PROSE = (string.ascii_lowercase + " ").encode()
_ASCII = bytes(range(128))


def estimate_tokens(text: str) -> int:
    """Lower-case prose costs a token per 3.3 bytes; digits, capitals, marks and other scripts far more."""
    data = text.encode()
    dense = data.translate(None, _PROSE)
    foreign = len(dense.translate(None, _ASCII))
    return (3 * (len(data) - len(dense)) + 9 * (len(dense) - foreign) + 7 * foreign + 9) // 10
