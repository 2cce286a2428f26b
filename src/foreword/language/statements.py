"""Selects, as whole quotes, what a user's message says that is worth remembering."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from foreword.contracts.fields import Kind
from foreword.index.signature import asks
from foreword.language.heads import Reader, Reading
from foreword.language.pasted import own_spans
from foreword.language.replacement import read_claim
from foreword.language.wording import FIRST_PERSON, opens_a_correction
from foreword.store.memories import Edits
from foreword.store.pins import SURE
from foreword.store.rows import Form
from foreword.text.digests import digest
from foreword.text.passages import split_sentences, without_stamp
from foreword.text.secrets import has_secret
from foreword.text.terms import terms

KEEP = 0.15  # a spare line costs a few tokens, and a missed one a fact
HOPELESS = 0.005  # below this, reading a message's sentences one by one is not worth the time
PROMISING = 0.1  # a sentence that skims below this is not read alone
SHORT_CHARS = 300  # a message up to this long stays whole
TRIFLE_CHARS = 60
LONGEST_QUOTE = 700
MOST_SENTENCES = 200

_FORMS: dict[str, Form] = {"safety": "profile", "profile": "profile", "preference": "preference"}
_FORMS["instruction"] = "instruction"

_FOR_THIS_CHAT = re.compile(
    r"\b(?:in|for|during) (?:just |only )?(?:this|the current) (?:one )?(?:chat|conversation|session"
    r"|thread|answer"
    r"|reply)\b|\bjust this once\b",
    re.IGNORECASE,
)
_DAY_OR_NUMBER = re.compile(r"\d|\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|\btomorrow\b", re.IGNORECASE)
_POINTS_BACK = re.compile(
    r"\W*(?:(?:\S+ ){0,3}(?:it|it['’]s|he|she|they|them|him|her|his|their|those|there\W*$)\b"
    r"|(?:that|this|which|but|so|because|except|unless|not|no|just kidding|jk|said no one)\b)",
    re.IGNORECASE,
)


class Statement(NamedTuple):
    quote: str
    reading: Reading


def columns_of(text: str, reading: Reading | None, kind: Kind | None = None) -> Edits:
    """What a memory stores of a reading. A `kind` that the application gave wins."""
    if kind == "episodic":
        return {
            "kind": kind,
            "form": "fact",
            "category": None,
            "worth": None,
            "change": None,
            "subject": None,
        }
    category = "instruction" if kind == "procedural" else reading.category if reading else None
    is_sure = kind == "procedural" or (reading is not None and reading.worth >= SURE)
    form = _FORMS.get(category or "", "fact") if is_sure else "fact"
    claim = read_claim(text)
    return {
        "kind": kind or ("procedural" if form == "instruction" else "semantic"),
        "form": form,
        "category": category,
        "worth": 1.0 if kind == "procedural" else reading.worth if reading else None,
        "change": reading.change if reading else None,
        "subject": digest(claim.subject) if claim else None,
    }


def find_statements(reader: Reader, passages: Sequence[str], text: str) -> list[Statement]:
    """`text` is the whole message, in which pasted text is recognised. Each quote lies within one passage."""
    if len(passages) == 1 and len(quote := without_stamp(passages[0])) <= SHORT_CHARS:
        found = [Statement(quote, reading)] if (reading := _read_short(reader, quote)) else []
    else:
        runs = islice(_own_runs(passages, text), MOST_SENTENCES)
        lasting = (pair for pair in runs if not _FOR_THIS_CHAT.search(pair[0]))
        promising = (run for run, passage in lasting if reader.skim(run, without_stamp(passage)) >= PROMISING)
        found = [Statement(run, reader.read(run)) for run in promising]
        found = [each for each in found if _stands_alone(each)]
    return list({each.quote: each for each in found if not has_secret(each.quote)}.values())


def whole_quote(words: str, passages: Sequence[str], text: str) -> str | None:
    """The quote that holds these words, if they are in the message and in the sender's own voice."""
    wanted = " ".join(words.casefold().strip(" .").split())
    runs = (run for run, _ in _own_runs(passages, text) if wanted and _overlap(wanted, run))
    if not (quote := next(runs, None)):
        return None
    short = without_stamp(passages[0])
    return short if len(passages) == 1 and len(short) <= SHORT_CHARS else quote


def _overlap(wanted: str, run: str) -> bool:
    folded = " ".join(run.casefold().strip(" .").split())
    return wanted in folded or wanted.startswith(folded + ".")


def _read_short(reader: Reader, quote: str) -> Reading | None:
    """By its most telling part, since small talk around a statement would drown it."""
    own = [sentence for start, end in own_spans(quote) for sentence in split_sentences(quote[start:end])]
    if not own or not (size := len(terms(quote))) or _FOR_THIS_CHAT.search(quote):
        return None
    whole = reader.read(quote)
    if whole.foreign > 0.5 or (_is_bare_question(quote) and whole.worth < 0.95):
        return None
    is_all_own = sum(map(len, own)) + 2 * len(own) >= len(quote)
    if is_all_own and size <= 3 and opens_a_correction(quote) and _DAY_OR_NUMBER.search(quote):
        return whole._replace(worth=max(whole.worth, KEEP), change=max(whole.change, SURE))  # "no, Friday"
    if whole.change >= SURE and whole.worth >= KEEP / 4:  # to miss a change is to show a stale word alone
        whole = whole._replace(worth=max(whole.worth, KEEP))
    is_in_doubt = not is_all_own or (HOPELESS < whole.worth < SURE and len(own) > 1)
    if is_in_doubt and (part := _telling_part(reader, own, quote, 0.9 if whole.worth < KEEP else SURE)):
        return part._replace(worth=(part.worth + whole.worth) / 2, change=max(part.change, whole.change))
    return whole if is_all_own and whole.worth >= KEEP else None


def _telling_part(reader: Reader, sentences: Sequence[str], quote: str, needed: float) -> Reading | None:
    """Each that is read alone costs an embedding, so the likeliest go first."""
    skimmed = {each: reader.skim(each, quote) for each in sentences if len(terms(each)) >= 2}
    likeliest = sorted(skimmed, key=lambda each: -skimmed[each])
    readings = (reader.read(each) for each in likeliest if skimmed[each] >= PROMISING)
    return next((reading for reading in readings if reading.worth >= needed), None)


def points_back(text: str) -> bool:
    """Whether it opens with a pronoun, as "His films are too slow" does."""
    return re.match(r"(?:he|she|his|her|they|their)\b", text, re.IGNORECASE) is not None


def _stands_alone(statement: Statement) -> bool:
    """A long text has many sentences to be wrong about, so each needs more of a case."""
    quote, worth = statement.quote, statement.reading.worth
    is_personal = FIRST_PERSON.search(quote.lower()) is not None
    return worth >= SURE if is_personal else worth >= 0.9 and len(terms(quote)) >= 3


def may_tell(text: str) -> bool:
    """A short question by itself tells nothing, and nor does a reply such as "Noted."."""
    return len(text) > TRIFLE_CHARS or not (_is_bare_question(text) or len(terms(text)) < 2)


def _is_bare_question(text: str) -> bool:
    """With no second clause, in which something might be told in passing."""
    return asks(text) and not re.search(
        r"[,;.!，。] ?\w|\b(?:can|could|would|will) (?:you|u)\b", text.lower()
    )


def _own_runs(passages: Sequence[str], text: str) -> Iterator[tuple[str, str]]:
    """The sender's own sentences, each joined with those after it that point back at it, and its passage."""
    spans, offset = own_spans(text), 0
    for passage in passages:
        offset = max(text.find(passage, offset), offset)
        start = end = position = 0
        for sentence in split_sentences(passage):
            at = passage.index(sentence, position)
            position = at + len(sentence)
            if not any(first <= offset + at and offset + position <= last for first, last in spans):
                continue
            follows = end and at - end <= 2 and position - start <= LONGEST_QUOTE
            if not (follows and _POINTS_BACK.match(sentence)):
                if end:
                    yield without_stamp(passage[start:end]), passage
                start = at
            end = position
        if end:
            yield without_stamp(passage[start:end]), passage
