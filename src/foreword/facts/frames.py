"""Reads a statement as a subject, what is said of it, and the values that could change."""

import re
from dataclasses import dataclass
from functools import lru_cache

from foreword.facts.forms import form_of
from foreword.facts.grounding import meaning
from foreword.facts.wording import (
    ADVERBS,
    MONTH,
    NEGATION,
    WEEKDAY,
    content,
    core,
    fold,
    names,
    pattern,
    tokens,
)

_MOVED = (
    r"(?:moved|changed|rescheduled|shifted|pushed|postponed|extended|raised|increased|reduced|lowered|dropped|cut"
    r"|updated|switched|bumped|adjusted|revised|upgraded|renamed|repainted|rose|grown|(?:gone|went) (?:up|down))"
)
_CHANGE = pattern(
    rf"\b(?:from now on|going forward|these days|nowadays|now|instead|any ?more|no longer|new(?= \w+ is)|{_MOVED}(?: back| forward| up)?)\b"
)
_RETRACTION = pattern(
    r"\b(?:no longer|any ?more|stop(?:ped)?|quit|g[ai]ven? up|sold|left(?= \w+\W*$)|cancell?ed)\b"
)
_ADDITION = pattern(r"\b(?:also|too|as well|another|additional\w*|in addition|a second|extra|sometimes)\b")
_PAST = pattern(
    r"\b(?:was|were|had|did|didn't|used to|ago|yesterday|last \w+|today|tonight|tomorrow|this (?:week|morning|month)|will)\b|'ll\b"
    rf"|^(?:i|we)(?:'ve| have)? {ADVERBS}(?:never|\w+[^e]ed|went|ran|bought|met|spent|paid|got|took|saw|made|ate|wrote|read|won)\b"
)
_COMPOUND = pattern(r"\b(?:and|but|or|because|so|which|while)\b|[,;] |\. \w")
_OLD_VALUE = pattern(r"\bfrom (?!now)(?:\S+ ){1,3}(?=to\b)|,? (?:instead of|rather than|not) (?:\S+ ?){1,3}$")
_EDITED = pattern(rf"(?:i|we)(?:'ve| have)? {ADVERBS}({_MOVED}) ((?:my|our|the) .{{1,80}}?) ((?:from|to) .*)")
_SENDER = pattern(r"(?:i|we)\b(?:'m|'re|'ve| am| are)?")
_VERB = pattern(
    rf"(?<=\S) (?:now |just )?(?:(?P<be>(?:is|are)(?:n't)?|(?:(?:has|have) (?:been )?|was |got )?{_MOVED})|was|were|has|have|no longer|does(?:n't)?"
    r"|\w+[^\Ws]s(?= (?:at|on|in|to|for|by|from|as|an?|the|every|now|[$€£\d])))\b"
)
_KINDS = {
    "date": rf"{MONTH} \d\d?(?:st|nd|rd|th)?(?:,? \d{{4}})?|\d\d?(?:st|nd|rd|th)? (?:of )?{MONTH}(?: \d{{4}})?|\d{{4}}-\d\d-\d\d|(?<=in ){MONTH}",
    "day": WEEKDAY,
    "time": r"\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d|noon|midnight|(?<=\bat )\d\d?(?=\W*$)",
    "number": r"\d+(?:[.,]\d+)*k?",
    "colour": r"red|orange|yellow|green|blue|purple|pink|brown|black|white|gr[ae]y",
    "currency": r"euros?|dollars?|pounds|sterling|yen|francs|rupees|usd|eur|gbp",
    "language": r"english|french|german|spanish|italian|portuguese|dutch|chinese|japanese|korean|arabic|hindi|russian",
    "units": r"metric|imperial|celsius|fahrenheit|miles|kilomet(?:re|er)s",
}
_VALUE = pattern("|".join(rf"\b(?P<{kind}>{source})\b" for kind, source in _KINDS.items()))
# Things that a subject has one of at a time, each with the ways to give it.
_ATTRIBUTES = {
    "home": r"(?:lives?|living|resides?|based|settled) in|(?:moved|relocated)(?: back| house)? to",
    "employer": r"(?:works?|working) (?:at|for)|(?:started|got|took) (?:working|a (?:new )?job) (?:at|with|for)",
    "job": r"(?:works?|working) as",
    "name": r"(?:call me|address me as|refer to me as|go by|name is|name's)",
    "sign-off": r"sign(?:ing)? (?:off|(?:my |your )?(?:e-?mails|messages|letters))(?: with| as)?",
    "age": r"(?:turned )?(?=\d\d(?: years old)?\W*$)",
}
_ATTRIBUTE = {
    name: pattern(rf"(?:(?:is|has|have|always|you can) )?{ADVERBS}(?:{source}) ?(?P<value>.+)")
    for name, source in _ATTRIBUTES.items()
}
_WHEN = pattern(
    r"\b(?:last|this) (?:week|month|year|spring|summer|autumn|winter)\b|\b(?:recently|yesterday|please)\b"
)
_LONGEST = 1000


@dataclass(frozen=True, slots=True)
class Frame:
    subject: frozenset[str]  # Empty for the speaker, and in an instruction.
    said: tuple[str, ...]  # The terms after the subject, values aside.
    values: dict[str, frozenset[str]]  # By kind.
    attribute: str | None
    former: frozenset[str]  # What it says was the value before.
    copula: bool
    order: bool
    names_value: bool
    negative: bool
    changed: bool
    retracts: bool
    adds: bool
    past: bool
    compound: bool

    @property
    def value_terms(self) -> frozenset[str]:
        return frozenset().union(*self.values.values())

    @property
    def terms(self) -> frozenset[str]:
        return self.subject | set(self.said) | self.value_terms


@lru_cache(maxsize=4096)
def read_frame(text: str) -> Frame:
    words = core(text[:_LONGEST]).removeprefix("now ").rstrip(".! ")
    changed = bool(_CHANGE.search(fold(text[:_LONGEST])))
    if edited := _EDITED.match(words):
        words = f"{edited[2]} {edited[1]} {edited[3]}"
    old = _OLD_VALUE.search(words) if changed else None
    if old and (not old[0].lstrip(", ").startswith("not") or old[0].startswith(",")):
        words = words.replace(old[0], " ").replace("  ", " ")
    else:
        old = None
    subject, predicate, copula = _split(words)
    attribute, values, rest = _values(subject, predicate, set(names(text[:_LONGEST])))
    return Frame(
        subject=frozenset(_subject_terms(subject)),
        said=tuple(meaning(_RETRACTION.sub(" ", _CHANGE.sub(" ", rest)))),
        values=values,
        attribute=attribute,
        former=frozenset(content(_CHANGE.sub(" ", old[0]))) if old else frozenset(),
        copula=copula,
        order=form_of(words) == "instruction",
        names_value=not set(names(text[:_LONGEST])).isdisjoint(tokens(predicate)[1:3]) or "@" in predicate,
        negative=bool(NEGATION.search(words) or _RETRACTION.search(words)),
        changed=changed,
        retracts=bool(_RETRACTION.search(words)),
        adds=bool(_ADDITION.search(fold(text[:_LONGEST]))),
        past=bool(_PAST.search(words)) and not (changed or _RETRACTION.search(words)),
        compound=bool(_COMPOUND.search(_VALUE.sub("0", words))) or len(text) > _LONGEST,
    )


def _split(words: str) -> tuple[str, str, bool]:
    words = re.sub(r"^(?:from now on|going forward|these days|nowadays),? |^(?:the )?user ", "", words)
    if sender := _SENDER.match(words):
        return "", words[sender.end() :].strip(), False
    if words.startswith(("my name is", "my name's")):
        return "", words.removeprefix("my "), False
    verb = None if form_of(words) == "instruction" else _VERB.search(words)
    if not verb:
        return "", words, False
    return words[: verb.start()], words[verb.start() + 1 :], bool(verb["be"])


def _subject_terms(subject: str) -> list[str]:
    """Every word counts here, since "plan A" is not "plan B" and "her car" is not "my car"."""
    kept = [token for token in tokens(subject) if token not in ("the", "my", "our", "new", "current", "now")]
    return [term for token in kept for term in content(token) or [token]]


def _values(
    subject: str, predicate: str, named: set[str]
) -> tuple[str | None, dict[str, frozenset[str]], str]:
    for attribute, wording in _ATTRIBUTE.items():
        found = wording.match(predicate)
        if not found or (attribute == "age" and subject):
            continue
        value = _WHEN.sub(" ", _RETRACTION.sub(" ", _CHANGE.sub(" ", found["value"])))
        is_place = not named.isdisjoint(tokens(value)[:2]) and not _VALUE.match(value.strip())
        if is_place or attribute not in ("home", "employer"):
            return attribute, {attribute: frozenset(content(value) or tokens(value))}, ""
    values: dict[str, frozenset[str]] = {}
    spelled = re.sub(r"\b[a-z]+\b", lambda word: tokens(word[0])[0], predicate)
    for match in _VALUE.finditer(spelled):
        kind = str(match.lastgroup)
        values[kind] = values.get(kind, frozenset()) | set(content(match[0]) or tokens(match[0]))
    return None, values, _VALUE.sub(" ", spelled)
