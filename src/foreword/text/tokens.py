"""A token estimate that needs no tokenizer and errs on the high side in any script."""

import string

# Without j, k, q, x and z, which are rare in English and so mark words that a tokenizer must cut small.
_PROSE = b"abcdefghilmnoprstuvwy "
_CLASSES = bytes.maketrans(
    _PROSE + string.digits.encode() + bytes(range(128, 256)), b"p" * len(_PROSE) + b"0" * 10 + b"f" * 128
)


def estimate_tokens(text: str) -> int:
    """Lower-case prose costs 0.3 a byte and other scripts 0.7. Any other byte may be a token of its own."""
    classes = text.encode().translate(_CLASSES)
    prose, foreign = classes.count(b"p"), classes.count(b"f")
    after_digit = classes.count(b"0p")  # as in a hash or in base64, where a letter is a token too
    return (3 * prose + 7 * (foreign + after_digit) + 10 * (len(classes) - prose - foreign) + 9) // 10
