"""Checks a fact that a language model proposes against the user's own words."""

import re
from dataclasses import dataclass
from typing import Literal

from foreword.facts.assertion import Clause, Stance, read_clauses
from foreword.facts.grounding import is_negative, meaning, specifics
from foreword.facts.secrets import has_secret
from foreword.facts.wording import KIN, content, core, fold, names, pattern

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
_OTHER_SUBJECT = pattern(
    rf"(?:my|our|his|her|their) (?:\w+ )?({KIN}|\w*friend|neighbou?r|boss|colleague|manager|cousin|aunt|uncle)\b"
)
_SENDER = pattern(r"\b(?:i|we)\b")
_UNREAL = pattern(
    r"\b(?:used to|former\w*|previous\w*|once|ago|want\w*|plan\w*|intend\w*|going to|will|tr(?:y|ies|ying|ied)|almost"
    r"|nearly|think\w*|believe\w*|need\w*|sometimes|rarely|seldom|hardly)\b|'ll\b"
)


def check(claim: str, quote: str, message: str) -> Verdict:
    """Whether `claim`, a paraphrase of `quote`, may be believed of the sender of `message`."""
    if has_secret(claim) or has_secret(quote):
        return Verdict("reject", "it holds a credential")
    found = _locate(quote, message)
    if not found:
        return Verdict("reject", "the quote is not in the message")
    clauses = list(read_clauses(message))
    quoted = [
        at for at, clause in enumerate(clauses) if clause.start < found.end() and found.start() < clause.end
    ]
    spoken = sum(clauses[at].end - clauses[at].start + 4 for at in quoted)
    if not quoted or spoken < len(found[0]):
        return Verdict("reject", "the quote is pasted or quoted text")
    asserted = [at for at in quoted if clauses[at].stance not in _UNASSERTED]
    if not asserted:
        return _UNASSERTED[clauses[quoted[0]].stance]
    sources = [(clauses[at], _terms_in_context(clauses, at)) for at in asserted]
    verdict = _compare(claim, sources)
    if verdict.outcome == "accept" and any(
        clauses[at].leans and at - 1 not in asserted and at and clauses[at - 1].stance in _UNASSERTED
        for at in asserted
    ):
        return Verdict("review", "the quote refers to something that the user does not assert")
    return verdict


def _locate(quote: str, message: str) -> re.Match[str] | None:
    words = fold(quote).strip(" .").split()
    if not words or len(quote) > _LONGEST_QUOTE:
        return None
    source = r"\s+".join(map(re.escape, words)).replace("'", "['’‘]").replace('"', '["“”]')
    return re.search(source, message, re.IGNORECASE)


def _terms_in_context(clauses: list[Clause], at: int) -> list[str]:
    """A clause's terms, after those of the clause that it points at. Another's taste is not handed on."""
    before = content(clauses[at - 1].words) if at and clauses[at].leans else []
    return [*before, *meaning(clauses[at].words)]


def _compare(claim: str, sources: list[tuple[Clause, list[str]]]) -> Verdict:
    words = core(claim)
    claimed = set(meaning(words))
    known = {term for _, terms in sources for term in terms}
    if not claimed or claimed.isdisjoint(known):
        return Verdict("reject", "the claim is not about the quote")
    if specifics(claim) - known:
        return Verdict("reject", "the claim adds a name or a number")
    closest = max(sources, key=lambda source: len(claimed & set(meaning(source[0].words))))[0]
    if not _keeps_subject(claimed, closest):
        return Verdict("reject", "the claim gives the user what was said of someone else")
    if is_negative(words) != is_negative(closest.words):
        if all(is_negative(clause.words) != is_negative(words) for clause, _ in sources) and claimed <= known:
            return Verdict("reject", "the claim reverses the quote")
        return Verdict("review", "the claim may reverse the quote")
    usable = [
        term
        for clause, terms in sources
        if _keeps_subject(claimed, clause) and is_negative(clause.words) == is_negative(words)
        for term in terms
    ]
    if not claimed <= set(usable):
        return Verdict("review", "the claim says more than the quote")
    if _UNREAL.search(closest.words) and not _UNREAL.search(words):
        return Verdict("review", "the claim is surer than the quote")
    if _reorders(claim, words, usable):
        return Verdict("review", "the claim changes who does what")
    return Verdict("accept", "the user's own words say so")


def _keeps_subject(claimed: set[str], clause: Clause) -> bool:
    """A claim that rests on a clause about someone or something else must name them."""
    if other := _OTHER_SUBJECT.match(clause.words):
        return set(content(other[1])) <= claimed
    if _SENDER.search(clause.words) or clause.leans:
        return True
    return not claimed.isdisjoint(
        meaning(clause.words)[: 2 if clause.words.startswith(("the ", "our ", "my ")) else 1]
    ) and (clause.stance != "taste of another" or content(clause.words)[0] in claimed)


def _reorders(claim: str, words: str, source: list[str]) -> bool:
    """Whether two names, or the two sides of a comparison, have changed places."""
    ordered = content(" ".join(names(f"by {claim}")))
    if re.search(r"\b(?:over|than|instead of)\b", words):
        ordered = content(words)
    places = [source.index(term) for term in dict.fromkeys(ordered) if term in source]
    return places != sorted(places)
