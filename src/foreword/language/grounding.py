"""Compares a model's wording with the words that it is meant to rest on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from foreword.language.assertion import Clause
from foreword.language.wording import DISLIKE, KIN, LIKE, NEGATION, content, fold, names

LIKING = "~like"

_TASTE = re.compile(
    rf"\b(?:(?:{LIKE}|{DISLIKE})(?:s|d|ed|red)?|fan of|fond of|keen on|preference for|aversion to"
    r"|favou?rite)\b"
)
_FRAME = frozenset(content("user assistant currently always usually named called longer anymore"))
_NEXT_PREDICATE = re.compile(
    rf"(?:,? (?:and|but|so)|;) (?=(?:(?:{LIKE}|{DISLIKE}|avoid|want|live|work)s?|does|do|\w+n't|never|not|is"
    r"|was|has|have|i|we|their|his|her|they|he|she)\b)"
)
_OTHER_PERSON = re.compile(
    rf"\b(?:my|our|his|her|their) (?:\w+ )?({KIN}|\w*friend|neighbou?r|boss|colleague|manager|cousin|aunt"
    r"|uncle)(?:'s|,? (?:\w+,? )?(?:\w+s|\w+ed|are|have|had|\w+n't)\b)"
)
_SENDER = re.compile(r"\b(?:i|we)\b")


@dataclass(frozen=True, slots=True)
class Point:
    """One thing that a clause says."""

    clause: Clause
    terms: list[str]  # In order, after those of the clause that it points at.
    negative: bool
    owner: frozenset[str]  # Who it is about, if not the sender. A claim that rests on it must name them.


def meaning(folded: str) -> list[str]:
    """Content terms in order, without negations, and with every word of taste as one term."""
    rest, tastes = _TASTE.subn(" ", folded)
    found = [term for term in content(NEGATION.sub(" ", rest)) if term not in _FRAME]
    return [LIKING, *found] if tastes else found


def specifics(text: str) -> set[str]:
    """The terms of the names and numbers in a text."""
    numbers = {term for term in content(fold(text)) if term[0].isdigit()}
    subject = re.findall(r"^([A-Z][a-z]+)(?<!ing) (?:is|was|has|and|will|\w+ed)\b", text)
    return (numbers | set(content(" ".join(names(text) + subject).lower()))) - _FRAME


def is_negative(folded: str) -> bool:
    return NEGATION.search(folded) is not None


def predicates(folded: str) -> list[str]:
    """The parts of "likes tea and hates coffee", each of which is affirmed or denied on its own."""
    return _NEXT_PREDICATE.split(folded)


def points(clauses: Sequence[Clause], at: int) -> Iterator[Point]:
    clause = clauses[at]
    # What "it" stands for is handed on, but not the taste or the negation that came with it.
    before = (
        [term for term in meaning(clauses[at - 1].words) if term != LIKING] if at and clause.leans else []
    )
    owner = _owner(clause)
    for part in predicates(clause.words):
        yield Point(clause, [*before, *meaning(part)], is_negative(part), owner)


def _owner(clause: Clause) -> frozenset[str]:
    if other := _OTHER_PERSON.search(clause.words):
        return frozenset(content(other[1]))
    if clause.stance not in ("asserted", "taste of another") or clause.order or _SENDER.search(clause.words):
        return frozenset()
    if pronoun := re.match(r"s?he\b|they\b", clause.words):
        return frozenset([pronoun[0]])  # No claim holds this term, since only a reader can say who is meant.
    return frozenset(meaning(re.split(r" (?:is|are|\w+s|\w+ed|\w+n't)\b", clause.words)[0])[-1:])
