"""What the store knows a statement by, also once its text is gone.

Stored digests must go on matching, so a normal form is never edited and shares no word list with other code.
A better one is added under the next version.
"""

import re

from foreword.text.digests import digest

_QUOTES = str.maketrans("’‘“”", "''\"\"")
_OPENING = re.compile(
    r"(?:[\W_]{1,8}|(?:ok(?:ay)?|yes|yeah|yep|sure|oh|hi|hello|hey|hm+|um+|cool|thanks(?=[,.!])|btw|fyi"
    r"|also|and|but|so|plus|actually|anyway|honestly|personally|however|unfortunately|please|by the way"
    r"|for the record|because(?! of)|since(?= i\b)|as(?= i\b)|just so you know|for (?:context|reference)"
    r"|(?:remember|note|keep in mind|don't forget)(?: that|[,:]|(?= (?:i|my|we|our)\b))"
    r"|(?:no|nope|well|great|right|sorry|update|correction|good news|oops)[,:!])(?![\w'-]))*+"
)
_SPELLED_OUT = {"can't": "cannot", "won't": "will not", "n't": " not"}
_SPELLED_OUT |= {"'m": " am", "'re": " are", "'ve": " have"}
_CONTRACTION = re.compile("|".join(_SPELLED_OUT))
_IDLE = {"", "the", "really", "just", "still", "very", "please", "actually", "do", "does", "currently"}
_NUMBERS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS, start=2)}


def _first(text: str) -> str:
    folded = " ".join(text.translate(_QUOTES).lower().split())
    spelled = _CONTRACTION.sub(lambda match: _SPELLED_OUT[match[0]], _OPENING.sub("", folded, count=1))
    words = (word.rstrip('.,;:!")。！').lstrip('"(') for word in spelled.split())
    kept = " ".join(_DIGITS.get(word, word) for word in words if word not in _IDLE)
    return re.sub("^(?:my|our) ", "", kept) or folded


_VERSIONS = {1: _first}
VERSION = max(_VERSIONS)


def normal_form(text: str) -> str:
    """Equal for repeats that differ in case, punctuation, contractions or filler."""
    return _VERSIONS[VERSION](text)


def wording_digest(text: str) -> str:
    return digest(normal_form(text))


def every_digest(text: str) -> list[str]:
    """Under each version, since a refusal may have been stored under any."""
    return [digest(form(text)) for form in _VERSIONS.values()]
