"""Reads a statement as a subject, what is said of it, and the values that could change."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from foreword.language.forms import form_of
from foreword.language.grounding import meaning
from foreword.language.wording import (
    ADVERBS,
    MONTH,
    NEGATION,
    PLATFORM,
    TRADE,
    WEEKDAY,
    content,
    core,
    fold,
    names,
    tokens,
)

_LONGEST = 1000
_MOVED = (
    r"(?:moved|changed|rescheduled|shifted|pushed|postponed|extended|raised|increased|reduced|lowered|dropped"
    r"|cut|updated|switched|bumped|adjusted|revised|upgraded|repainted|rose|grown|(?:gone|went) (?:up|down))"
)
_CHANGE = re.compile(
    r"\b(?:from now on|going forward|these days|nowadays|now|instead|any ?more|no longer|new(?= \w+ is)"
    rf"|(?:got )?{_MOVED}(?: back| forward| up)?|relocated)\b|^(?:actually|correction|update)\b"
)
_RETRACTION = re.compile(
    r"\b(?:no longer|any ?more|stop(?:ped)?(?= \w+ing)|quit|g[ai]ven? up|sold(?= my| our| the)"
    r"|left(?= \w+$)|cancell?ed)\b"
)
_ADDITION = re.compile(r"\b(?:also|too\W*$|as well|another|additional\w*|in addition|a second|extra)\b")
_FOR_A_WHILE = re.compile(
    r"\b(?:today|tonight|tomorrow|(?:this|next) (?:week|morning)|for now|temporar\w+|sometimes|t always"
    r"|used to|years ago|as a (?:child|kid)|(?:moved|relocated) .{1,40} in (?:19|20)\d\d)\b"
)
_EVENT = re.compile(
    r"\b(?:was|were|had|did|didn't|ago|yesterday|last (?!name)\w+|will)\b|'ll\b"
    rf"|^(?:(?:i|we)(?:'ve| have) {ADVERBS}never|(?:i|we)(?:'ve| have)? {ADVERBS}"
    r"(?!turned|started (?:work|a))(?:\w+[^e]ed|went|ran|bought|met|spent|paid|took|saw|made|ate|wrote"
    r"|won))\b"
)
_COMPOUND = re.compile(r"\b(?:and|but|or|because|so|which|while)\b|[,;] |\. \w")
_FORMER = re.compile(
    r" from (?!now)(?:\S+ ){0,2}\S+(?= to\b)|(?:,? instead of|,? rather than|, not)(?: \S+){1,3}$"
)
_OPENER = re.compile(r"^(?:from now on|going forward|these days|nowadays|now),? |^(?:the )?user ")
_STREET = r"\d+[a-z]? (?:\w+ ){1,3}(?:road|rd|street|st|avenue|ave|lane|drive|way|place|square|boulevard)\b"
# Ways to give a thing's value in the first person, each turned into "the thing is the value".
_REWRITES = (
    (
        re.compile(rf"^(?:i|we)(?:'ve| have)? {ADVERBS}({_MOVED}) ((?:my|our|the) .+?) (?=from |to )"),
        r"\2 \1 ",
    ),
    (
        re.compile(
            r"^(?:i|we)(?:'ve got|'ve set| have| set) (?:an?|my|our) ([\w -]*(?:budget|goal|limit)) (?:of"
            r"|at|to) "
        ),
        r"\1 is ",
    ),
    # One joins clubs too, so it takes a post to make this an employer.
    (
        re.compile(rf"^i(?:'ve| have)? {ADVERBS}(?:joined|started at) (.+?) as an? (?:\w+ )?{TRADE}$"),
        r"i work at \1",
    ),
    (re.compile(r"^(?:my|(?:the )?user's) name(?: is|'s) "), "call me "),
    (re.compile(r"^(?:go|switch) back to (reply|answer|respond)ing "), r"\1 "),
    (re.compile(rf"^(?:i|we) (?:no longer|don't) live at (?={_STREET})"), "my address is not "),
    (
        re.compile(rf"^(?:(?:i|we) {ADVERBS}live at|i(?:'ve| have)? {ADVERBS}moved to) (?={_STREET})"),
        "my address is ",
    ),
)
_SENDER = re.compile(r"(?:i|we)\b(?:'m|'re|'ve| am| are)? ?")
_VERB = re.compile(
    rf"(?<=\S) (?:now |just )?(?:(?P<be>(?:is|are)(?:n't)?|(?:(?:has|have) (?:been )?|was |got )?{_MOVED})"
    r"|was|were|has|have|no longer|does(?:n't)?"
    r"|\w+[^\Ws]s(?= (?:(?:at|on|in|to|for|by|from|as|an?|the|every|now(?! \w+s\b))\b|[$€£\d])))\b"
)
_KINDS = {
    "date": rf"{MONTH} \d\d?(?:st|nd|rd|th)?(?:,? \d{{4}})?|\d\d?(?:st|nd|rd|th)? (?:of )?{MONTH}"
    rf"(?: \d{{4}})?"
    rf"|\d{{4}}-\d\d-\d\d|\d\d?(?:st|nd|rd|th)$|(?:(?<=in )|(?<=to )){MONTH}(?: \d{{4}})?(?! \d)",
    "day": WEEKDAY,
    "time": r"\d\d?(?:[:.]\d\d)? ?[ap]m|\d\d?:\d\d|noon|midnight|(?:(?<=\bat )|(?<=moved to ))\d\d?(?=$"
    r"| now)",
    "number": r"\d+(?:[.,]\d+)*(?:k|ms|[kmg]b|kg|km)?",
    "ordinal": r"first|second|third|fourth|fifth|sixth|ground|top",
    "length": r"short|brief|concise|long|detailed",
    "colour": r"red|orange|yellow|green|blue|purple|pink|brown|black|white|gr[ae]y",
    "currency": r"euros?|dollars?|pounds|sterling|yen|francs|rupees|usd|eur|gbp",
    "language": r"english|french|german|spanish|italian|portuguese|dutch|chinese|japanese|korean|arabic"
    r"|hindi",
    "units": r"metric|imperial|celsius|fahrenheit|miles|kilomet(?:re|er)s",
}
_VALUE = re.compile("|".join(rf"\b(?P<{kind}>{source})\b" for kind, source in _KINDS.items()))
# Things that a subject has one of at a time, each with the ways to give it.
_NAMED = {
    "home": r"(?:lives?|living|resides?|based|settled) in|(?:moved|relocated)(?: back| house| home)? to"
    rf"(?! {PLATFORM})",
    "employer": r"(?:works?|working) (?:at|for)|(?:started|got) (?:working|a (?:new )?job) (?:at|with|for)",
    "place": r"(?:(?<=^is )|(?<=^is now ))(?:in|at)",
    "car": r"drives? an?",
    "bank": r"banks? with",
}
_WORDED = {
    "job": rf"(?:works?|working) as|(?=an? (?:\w+ )?{TRADE}\b)an?",
    "name": r"call(?:ing)? me|address me as|refer to me as|go by",
    "sign-off": r"sign(?:ing)? (?:off|(?:my |your )?(?:e-?mails|messages|letters))(?: with| as)?",
    "diet": r"(?:an? )?(?=(?:vegan|vegetarian|pescatarian)\b)",
    "status": r"(?=(?:single|engaged|married|divorced|widowed)(?: now)?$)",
    "age": r"turned(?= \d\d$)|(?=\d\d(?: years old)?(?: now)?$)",
}
_ATTRIBUTES = {
    attribute: re.compile(
        rf"(?:(?:is|has|have|always|you can|no longer|not|don't|doesn't|never|stop) )?{ADVERBS}"
        rf"(?:{source})\b ?(.+)"
    )
    for attribute, source in (_NAMED | _WORDED).items()
}
_SINGLE = re.compile(
    r"\b(?:name|address|e-?mail|number|manager|boss|landlord|doctor|dentist|title|time ?zone|editor|venue"
    r"|employer|provider|database)$"
)
# Stop words to a search, but "before six" is not "after six".
_QUALIFIER = re.compile(r"\b(?:before|after|over|under|until|only|off(?= \w))\b")


@dataclass(frozen=True, slots=True)
class Frame:
    words: str
    subject: frozenset[str]  # Empty for the speaker, and in an instruction.
    said: tuple[str, ...]  # The terms after the subject, values aside.
    values: dict[str, frozenset[str]]  # By kind, or under the attribute.
    terms: frozenset[str]
    attribute: str | None
    former: frozenset[str]  # What it says the value was before.
    copula: bool
    order: bool
    negative: bool
    changed: bool
    retracts: bool
    adds: bool
    lasting: bool  # A state, and not an event or a passing exception.
    compound: bool

    @property
    def value_terms(self) -> frozenset[str]:
        return frozenset().union(*self.values.values())


@lru_cache(maxsize=4096)
def read_frame(text: str) -> Frame:
    whole = fold(text[:_LONGEST])
    words = _OPENER.sub("", core(whole)).rstrip(".! ")
    for wording, plain in _REWRITES:
        words = wording.sub(plain, words)
    changed, retracts = bool(_CHANGE.search(whole)), bool(_RETRACTION.search(words))
    former = _FORMER.search(words) if changed else None
    if former:
        words = words.replace(former[0], "")
    order = form_of(text[:_LONGEST]) == "instruction"
    subject, predicate, copula = _split(words, order)
    # Someone who writes no capitals gives no sign of which words are names.
    named = (
        set(tokens(predicate)) - {"a", "an", "the", "my"} if text.islower() else set(names(text[:_LONGEST]))
    )
    attribute, values, rest = _attribute(subject, predicate, named, copula) or _values(predicate)
    said = (*meaning(_plain(rest)), *_QUALIFIER.findall(rest))
    about = frozenset(_subject_terms(subject))
    return Frame(
        words=words,
        subject=about,
        said=said,
        values=values,
        terms=about.union(said, *values.values()),
        attribute=attribute,
        former=frozenset(content(_plain(former[0]))) if former else frozenset(),
        copula=copula,
        order=order,
        negative=retracts or bool(NEGATION.search(words)),
        changed=changed,
        retracts=retracts,
        adds=bool(_ADDITION.search(whole)),
        lasting=not _FOR_A_WHILE.search(words) and (changed or retracts or not _EVENT.search(words)),
        compound=bool(_COMPOUND.search(f"{subject} {rest}")) or len(text) > _LONGEST,
    )


def _plain(words: str) -> str:
    return _CHANGE.sub(" ", _RETRACTION.sub(" ", words))


def _split(words: str, order: bool) -> tuple[str, str, bool]:
    """The subject, the rest, and whether the verb only gives a value ("is", "moved to")."""
    if sender := _SENDER.match(words):
        return "", words[sender.end() :], False
    verb = None if order or words.startswith("call me") else _VERB.search(words)
    if not verb:
        return "", words, False
    return words[: verb.start()], words[verb.start() + 1 :], bool(verb["be"])


def _subject_terms(subject: str) -> list[str]:
    """Every word counts here, since "plan A" is not "plan B" and "her car" is not "my car"."""
    kept = [token for token in tokens(subject) if token not in ("the", "my", "our", "new", "current", "now")]
    return [term for token in kept for term in content(token) or [token]]


_Reading = tuple[str | None, dict[str, frozenset[str]], str]


def _attribute(subject: str, predicate: str, named: set[str], copula: bool) -> _Reading | None:
    favourite = "favo" in subject
    if copula and (favourite or _SINGLE.search(subject)):
        given = re.sub(r"^(?:\s*\b(?:is|are|not|has|been|to)\b)+", "", _plain(predicate)).strip()
        if subject.endswith("address"):
            given = given.replace(",", "")  # These part its lines, and start no clause.
        is_name = "@" in given or all(token in named or token[0].isdigit() for token in tokens(given))
        if (favourite or is_name) and not _COMPOUND.search(given) and given:
            return "value", {"value": frozenset(content(given) or [given])}, ""
    for attribute, wording in _ATTRIBUTES.items():
        found = wording.match(predicate)
        if not found or (attribute == "age" and subject):
            continue
        given = _plain(found[1]).strip()
        if attribute in _WORDED:
            value, *rest = re.split(r"(?=[,;] | (?:and|but|at|in|for|when|if|to) )", given, maxsplit=1)
            return attribute, {attribute: frozenset(content(value) or [value])}, "".join(rest)
        parts = given.removeprefix("the ").split()
        name = list(takewhile(lambda part: named.issuperset(tokens(part)), parts))
        if name and not _VALUE.match(given):
            return (
                attribute,
                {attribute: frozenset(content(" ".join(name)) or name)},
                " ".join(parts[len(name) :]),
            )
    return None


def _values(predicate: str) -> _Reading:
    values: dict[str, frozenset[str]] = {}
    spelled = re.sub(r"\b[a-z]+\b", lambda word: tokens(word[0])[0], predicate)
    for match in _VALUE.finditer(spelled):
        kind = str(match.lastgroup)
        values[kind] = values.get(kind, frozenset()).union(content(match[0]) or [match[0]])
    return None, values, _VALUE.sub(" ", spelled)
