"""Checks a fact that a language model proposes against the user's own words."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from foreword.language.assertion import Clause, Stance, read_clauses
from foreword.language.change import fingerprint
from foreword.language.frames import read_frame
from foreword.language.grounding import LIKING, Point, is_negative, meaning, points, predicates, specifics
from foreword.language.wording import content, core, fold, names
from foreword.text.secrets import has_secret

_LONGEST_QUOTE = 2000


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Literal["accept", "review", "reject"]
    reason: str


_UNASSERTED: dict[Stance, Verdict] = {
    "question": Verdict("reject", "the quote is a question"),
    "request": Verdict("reject", "the quote is a one-off request"),
    "hypothesis": Verdict("reject", "the quote is a hypothesis"),
    "reported": Verdict("reject", "the quote is someone else's view"),
    "withdrawn": Verdict("reject", "the user takes the quote back"),
}
_NOT_SO_NOW = re.compile(
    r"\b(?:used to|former\w*|previous\w*|once|ago|until|lived|worked|was|were|had|want\w*|plan\w*|intend\w*"
    r"|going to|will|tr(?:y|ies|ying|ied)|almost|nearly|think\w*|believe\w*|need\w*|sometimes|rarely|seldom"
    r"|hardly)\b|'ll\b"
)
# What a paraphrase may spell out: "I moved to York" says where the user lives.
_IMPLIED = {"home": content("live based"), "employer": content("work"), "job": content("work job")}
_ORDERING = [LIKING, *content("want ask instruct request")]
_ACCEPTED = Verdict("accept", "the user's own words say so")


def check(claim: str, quote: str, message: str) -> Verdict:
    """Whether `claim`, a paraphrase of `quote`, may be believed of the sender of `message`."""
    if has_secret(claim) or has_secret(quote):
        return Verdict("reject", "it holds a credential")
    found = _locate(quote, message)
    if not found:
        return Verdict("reject", "the quote is not in the message")
    clauses = _clauses(message)
    quoted = [
        at for at, clause in enumerate(clauses) if clause.start < found.end() and found.start() < clause.end
    ]
    spoken = sum(clauses[at].end - clauses[at].start + 4 for at in quoted)
    if not quoted or spoken < len(found[0]):
        return Verdict("reject", "the quote is pasted or quoted text")
    asserted = [at for at in quoted if clauses[at].stance not in _UNASSERTED]
    if not asserted:
        return _UNASSERTED[clauses[quoted[0]].stance]
    if any(has_secret(clauses[at].said) for at in quoted):
        return Verdict("reject", "it holds a credential")
    verdict = _compare(claim, [point for at in asserted for point in points(clauses, at)])
    antecedents = (clauses[at - 1] for at in asserted if at and clauses[at].leans)
    if verdict is _ACCEPTED and any(clause.stance in _UNASSERTED for clause in antecedents):
        return Verdict("review", "the quote refers to something that the user does not assert")
    return verdict


def own_words(quote: str, message: str) -> str:
    """A quote that passed `check`, as the message has it, and widened to whole clauses."""
    found = _locate(quote, message)
    assert found
    quoted = [each for each in _clauses(message) if each.start < found.end() and found.start() < each.end]
    whole = message[quoted[0].start : quoted[-1].end]
    return message[found.start() : quoted[-1].end] if fingerprint(whole) == fingerprint(found[0]) else whole


@lru_cache(maxsize=2)  # a model makes many claims about one message
def _clauses(message: str) -> list[Clause]:
    return list(read_clauses(message))


def _locate(quote: str, message: str) -> re.Match[str] | None:
    words = fold(quote).strip(" .").split()
    if not words or len(quote) > _LONGEST_QUOTE:
        return None
    source = r"\s+".join(map(re.escape, words)).replace("'", "['’‘]").replace('"', '["“”]')
    return re.search(source, message, re.IGNORECASE)


def _compare(claim: str, sources: list[Point]) -> Verdict:
    claimed = set(meaning(core(claim)))
    known = {term for source in sources for term in source.terms}
    if claimed.isdisjoint(known):
        return Verdict("reject", "the claim is not about the quote")
    if specifics(claim) - known:
        return Verdict("reject", "the claim adds a name or a number")
    verdicts = [_compare_part(part, claimed, sources) for part in predicates(core(claim))]
    if _reorders(claim, [term for source in sources for term in source.terms]):
        verdicts.append(Verdict("review", "the claim changes who does what"))
    return max(verdicts, key=lambda verdict: ("accept", "review", "reject").index(verdict.outcome))


def _compare_part(part: str, whole: set[str], sources: list[Point]) -> Verdict:
    claimed, negative = set(meaning(part)), is_negative(part)
    closest = max(
        sources, key=lambda source: (len(claimed.intersection(source.terms)), source.negative == negative)
    )
    covered = claimed <= _sayable(closest)
    if not closest.owner <= whole:
        if covered and closest.owner.isdisjoint(("he", "she", "they")):
            return Verdict("reject", "the claim gives the user what was said of someone else")
        return Verdict("review", "the claim may be about someone else")
    if closest.negative != negative:
        return Verdict("reject" if covered else "review", "the claim reverses the quote")
    if not covered:
        return Verdict("review", "the claim says more than the quote")
    if _NOT_SO_NOW.search(closest.clause.words) and not _NOT_SO_NOW.search(part):
        return Verdict("review", "the claim is surer than the quote")
    return _ACCEPTED


def _sayable(source: Point) -> set[str]:
    implied = _IMPLIED.get(read_frame(source.clause.said).attribute or "", [])
    return {*source.terms, *implied, *(_ORDERING if source.clause.order else [])}


def _reorders(claim: str, source: list[str]) -> bool:
    """Whether two names, or the two sides of a comparison, have changed places."""
    compares = re.search(r"\b(?:over|than|instead of)\b|\bprefers? \w+ to\b", claim)
    ordered = content(fold(claim) if compares else " ".join(names(f"by {claim}")))
    places = [source.index(term) for term in dict.fromkeys(ordered) if term in source]
    return places != sorted(places)
