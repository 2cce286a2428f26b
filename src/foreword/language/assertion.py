"""Splits a message into clauses and says of each whether its sender asserts it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from foreword.language.forms import is_instruction, preference_end
from foreword.language.pasted import own_spans
from foreword.language.wording import ADVERBS, DISLIKE, FIRST_PERSON, LIKE, content, core
from foreword.text.passages import split_sentences

Stance = Literal["asserted", "question", "request", "hypothesis", "reported", "taste of another", "withdrawn"]

LONGEST_CLAUSE = 600

_SUBJECT = r"(?:I|i|we|my|our|he|she|they|it|the|this|that|there)\b"
_ASKING = (
    r"(?:(?:can|could|would|will|should|do|does|did|is|are) (?:you|I|we|it|that|this|there)|what|how|why|any"
    r"|which (?:one|of|should|would)|where (?:can|should|do)|please|maybe)\b"
)
_BOUNDARY = re.compile(
    r"; |,? (?=(?:and|but|so|because) (?:now |also )?(?:I|i|we)\b)"
    rf"|, (?=(?:and|but|so|plus|since|as|though) {_SUBJECT})|(?:,| [-–—]) (?=(?:(?:and|but|so) )?{_ASKING})"
    r"| (?=(?:and|but) (?:my|our) \w+ (?:is|are|has|was|\w+s)\b)|, "
    rf"(?=(?:and|but) (?:as of|since|after|if|when) )| (?=so {_ASKING})|, (?=(?:I|i|now I|here's|here is)\b)"
)
_PREAMBLE = re.compile(
    r"(?:if|when|whenever|while|unless|as|since|because|although|due|after|before|once|in|on|at|for|given"
    r"|being|with|last|every|these|yesterday|today|now|from|going)\b"
)
_QUESTION = re.compile(
    r"(?:what|how|why|which|who|where|any|(?:when )?(?:can|could|would|will|should|shall|may|do|does|did|is"
    r"|are|am|was|were|have|has)(?:n't)? (?:you|i|we|it|that|this|there|my|our|the|an?|he|she|they))\b"
)
_REQUEST = re.compile(
    r"(?:let's|let|help|tell|show|give|write|make|create|explain|suggest|recommend|find|list|describe"
    r"|generate|draft|compare|check|fix|add|remove|use|try|send|provide|include|keep|remind|ignore"
    r"|forget|don't|do|go|get|see|take|put|please|translate|summari[sz]e|rewrite|calculate|convert"
    r"|implement|answer|reply|respond|continue|stop|plan|design|build|pick|name|thanks|always|never"
    r"|(?:i|we)(?:'d like| would like| want| need) (?:you|your|help|some help))\b(?! (?:is|are|was|has)\b)"
    r"|(?!\w+ed |in |on |at |for |all |both |since |now |when |after |before |\w+ly |today |\w+ing "
    r"|i )[a-z]+ (?:me|us|an?|the|my|this|these|it|some)\b"
)
_HYPOTHESIS = re.compile(
    r"\b(?:if|whether|unless|suppos(?:e|ing)|assum(?:e|ing)|imagin\w+|hypothetical\w*|in theory|maybe"
    r"|perhaps|possibly|probably|might|could|should|wish|hop(?:e|ing|efully)|some ?day|one day|dream(?:t|ed)"
    r"|wonder\w*|considering|thinking (?:of|about)|toying|tempted|(?:not|n't) (?:\w+ )?(?:sure|certain"
    r"|know|decided)|unsure|i guess|(?:proposal|idea|option|suggestion) (?:is|was)|for example,? i"
    r"|(?:i|we|it|that) may|would(?! (?:rather|prefer|never)))\b|'d (?!rather|prefer|never)|^say\b"
)
_CONTRARY_TO_FACT = re.compile(r"\bif (?:\w+ ){1,2}(?:were|was|had|could)\b")
_SCOPE = re.compile(
    r"\b(?:if|whether|unless|suppos\w+|assum\w+|imagin\w+|wish|dream\w+|say(?:ing)?|says|in which)\b"
)
_REPORTED = re.compile(
    r"(?<!\bi )(?<!\bwe )(?<!i've )(?<!i'd )\b(?:says?|said|thinks|believe(?:s|(?! in\b))|claim(?:s|ed)"
    r"|argue[sd]|reckons?|swears that|feels that|(?:is|are) pushing for|insist(?:s|ed)?|suggest(?:s|ed)"
    r"|recommend(?:s|ed)|propose[sd]|advise[sd]|wrote|(?:told|tells?) (?:me|us)|wants (?:me|us))\b"
    r"|\b(?:people|some|they|others|friends|parents) (?:think|feel|want)\b|\b(?:according to|apparently"
    r"|allegedly|supposedly|rumou?r|i(?:'ve)? (?:heard|hear|read that)|i(?:'m| was|'ve been) told)\b"
)
_TASTE = re.compile(rf"(?:[\w'-]+ ){{1,4}}?(?:{LIKE}s?|{DISLIKE}s?|(?:doesn't|don't) {LIKE}|swears by)\b")
_WITHDRAWAL = re.compile(
    r"(?:just kidding|kidding|jk|only joking|(?:i'm|i was) (?:just )?(?:joking|kidding)"
    r"|not really|not$|scratch that|never ?mind|(?:forget|ignore) (?:that|it)|that(?:'s| is| was) "
    r"(?:not true|a lie|a joke|wrong|false)|i(?:'m| am) (?:against (?:it|that)|not convinced)"
    r"|(?:i|we) (?:disagree|(?:decided|voted) against|(?:rejected|dropped|vetoed) (?:it|that)))"
)
_POINTER = re.compile(
    r"\b(?:it(?!(?:'s| is)? (?:\w+ ){1,2}(?:to|that|when)\b| when\b)|he|she|they|them|him|her|his"
    r"|their|its|those|(?:this|these)(?! (?:days|year|month|week|weekend|morning|evening|summer|winter"
    r"|spring|autumn|fall))|(?:the|that) (?:\w+ (?:one|option)|idea(?! of)|plan|approach|suggestions?"
    r"|former|latter|same)|there(?!'s| is| are| was| were)|both$)\b|^that\b|\b(?:one|that|so|both)\W*$"
    rf"|^(?:i|we) {ADVERBS}\w+ that \w+\W*$"
)


@dataclass(frozen=True, slots=True)
class Clause:
    start: int
    end: int
    said: str
    words: str  # Folded, without its opening filler.
    stance: Stance
    opens_sentence: bool

    @property
    def order(self) -> bool:
        return is_instruction(self.words)

    @property
    def leans(self) -> bool:
        """Whether it points at something before it, as "I put it on everything" does."""
        pointer = _POINTER.search(self.words)
        return pointer is not None and len(content(self.words[: pointer.start()].replace("against", ""))) < 2


def read_clauses(text: str) -> Iterator[Clause]:
    """The clauses in the sender's own voice, in order. Pasted and quoted text has none."""
    held = None
    for clause in _clauses(text):
        if held:
            withdrawn = held.stance == "asserted" and _WITHDRAWAL.match(clause.words)
            yield replace(held, stance="withdrawn") if withdrawn else held
        held = clause
    if held:
        yield held


def _clauses(text: str) -> Iterator[Clause]:
    for position, end in own_spans(text):
        for line in text[position:end].splitlines():
            for sentence in split_sentences(line):
                start = text.index(sentence, position)
                position = start + len(sentence)
                # The few words before a quotation or a block of code are no statement on their own.
                cut_short = end < len(text) and not text[position : min(end, position + 9)].strip(" ")
                yield from _read_sentence(sentence, start, cut_short and sentence[-1] not in ".!?")


def _read_sentence(sentence: str, offset: int, cut_short: bool) -> Iterator[Clause]:
    scope: Stance | None = None
    spans = list(_split(sentence))
    for start, end in spans:
        words = core(sentence[start:end])
        if sentence.startswith("but I", start) and scope == "reported":
            scope = None
        stance = scope or _stance(words)
        if cut_short and end == len(sentence):
            stance = "reported"
        if stance == "reported" or (stance != "asserted" and _SCOPE.search(words)):
            scope = stance
        yield Clause(
            offset + start, offset + end, sentence[start:end], words, stance, opens_sentence=start == 0
        )


def _split(sentence: str) -> Iterator[tuple[int, int]]:
    start = 0
    cuts = [match.span() for match in _BOUNDARY.finditer(sentence)]
    for (_, previous), (end, following) in pairwise([(0, 0), *cuts]):
        piece = core(sentence[previous:end])
        introduces = _PREAMBLE.match(piece) and sentence[following] in "Ii" and not FIRST_PERSON.match(piece)
        if piece and not introduces and not is_instruction(core(sentence[start : following + 40])):
            yield start, end
            start = following
    yield start, len(sentence)


def _stance(words: str) -> Stance:
    if is_instruction(words):
        return "asserted"
    if "?" in words[-3:] or "？" in words[-3:] or _QUESTION.match(words):
        return "question"
    if _REQUEST.match(words):
        return "request"
    # A preference may have conditions ("if the trip is short") and still be asserted.
    if not _CONTRARY_TO_FACT.search(words):
        words = words[: preference_end(words)]
    if _HYPOTHESIS.search(words):
        return "hypothesis"
    if _REPORTED.search(words):
        return "reported"
    if (taste := _TASTE.match(words)) and not re.search(r"\b(?:i|we)\b", taste[0]):
        return "taste of another"
    return "asserted"
