"""Compares a model's wording with the words that it is meant to rest on."""

from foreword.facts.wording import DISLIKE, LIKE, NEGATION, content, fold, names, pattern

_LIKING = pattern(
    rf"\b(?:(?:{LIKE}|{DISLIKE})(?:s|d|ed|red)?|fan of|fond of|keen on|preference for|aversion to|favou?rite)\b"
)
_FRAME = frozenset(
    content("user assistant currently now always usually really named called also longer anymore")
)
LIKING = "~like"


def meaning(folded: str) -> list[str]:
    """Content terms in order, without negations, and with every word of taste as one term."""
    rest, tastes = _LIKING.subn(" ", folded)
    found = [term for term in content(NEGATION.sub(" ", rest)) if term not in _FRAME]
    return [LIKING, *found] if tastes else found


def specifics(text: str) -> set[str]:
    """The terms of the names and numbers in a text."""
    numbers = {term for term in content(fold(text)) if term[0].isdigit()}
    return (numbers | set(content(" ".join(names(text))))) - _FRAME


def is_negative(folded: str) -> bool:
    return NEGATION.search(folded) is not None
