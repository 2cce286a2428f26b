"""Decides whether a newer statement repeats, replaces or leaves alone an older one."""

import re
from functools import lru_cache
from typing import Literal

from foreword.language.frames import Frame, read_frame
from foreword.language.grounding import LIKING, is_negative, meaning
from foreword.language.wording import DIGITS, content, core, fold
from foreword.text.digests import digest
from foreword.text.passages import split_sentences

Relation = Literal["same", "replaces", "unsure", "unrelated"]

_SPELLED_OUT = {
    "can't": "cannot",
    "won't": "will not",
    "n't": " not",
    "'m": " am",
    "'re": " are",
    "'ve": " have",
}
_CONTRACTION = re.compile("|".join(_SPELLED_OUT))
_IDLE = frozenset(
    ["", "the", "really", "just", "still", "very", "please", "actually", "do", "does", "currently"]
)
# One has several of these, so a second value may well belong to a second one.
_SEVERAL = frozenset(
    content(
        "meeting call appointment flight train class lesson session interview exam party dinner lunch trip"
        " game"
        " test ticket order son daughter kid child sister brother dog cat"
    )
)
_ANYONE = frozenset(content("friend colleague coworker cousin neighbour neighbor client customer"))
_HABITS = frozenset(content("use own drive play drink eat answer reply respond every day daily job"))
_WIDE_PLACES = frozenset(
    content(
        "europe asia africa america us usa uk england scotland wales ireland france germany spain italy"
        " portugal"
        " netherlands poland sweden norway canada mexico brazil india china japan australia california texas"
    )
)
# A place or a word comes up for many reasons, so a passage must also say what it is the value of.
_CUES = {
    "home": re.compile(r"\b(?:liv\w+|home|based|mov\w+|resid\w+|you(?:'re| are) in)\b"),
    "employer": re.compile(r"\b(?:work\w*|job|employ\w+)\b"),
    "sign-off": re.compile(r"\bsign"),
}
_ADDRESSED = re.compile(r"(?<!if )\byou(?:'re| are)? (?!can|could|might|may|should|would|will)")
_PERSON = re.compile(r"\b(?:i|my|we|our|you|your)\b")


@lru_cache(maxsize=4096)
def wording_digest(text: str) -> str:
    """What the store knows a statement by, also once its text is gone."""
    return digest(fingerprint(text))


def fingerprint(text: str) -> str:
    """A normal form, equal for repeats that differ in case, punctuation, contractions or filler."""
    spelled = _CONTRACTION.sub(lambda match: _SPELLED_OUT[match[0]], core(text))
    words = (word.rstrip('.,;:!")。！').lstrip('"(') for word in spelled.split())
    kept = " ".join(DIGITS.get(word, word) for word in words if word not in _IDLE)
    return re.sub("^(?:my|our) ", "", kept) or fold(text)


@lru_cache(maxsize=4096)
def topic(text: str) -> frozenset[str]:
    """Terms of which any two related statements share one."""
    frame = read_frame(text)
    about = frame.subject or (frame.terms | frame.former) - {LIKING}
    words = {term for term in about if not term[0].isdigit()} or about
    attribute = {f"~{frame.attribute}"} if frame.attribute and not frame.subject else set()
    return frozenset(words | attribute or {fingerprint(text)})


def relate(older: str, newer: str) -> Relation:
    """How two statements of one speaker stand. `replaces` is kept for when there is no doubt."""
    if topic(older).isdisjoint(topic(newer)):
        return "unrelated"
    if fingerprint(older) == fingerprint(newer):
        return "same"
    old, new = read_frame(older), read_frame(newer)
    if old.subject != new.subject:
        narrower = old.subject and new.subject and (old.subject < new.subject or new.subject < old.subject)
        return "unsure" if narrower and old.values.keys() & new.values.keys() else "unrelated"
    if new.adds:
        return "unrelated"
    if old.lasting and new.lasting and not old.compound and old.subject.isdisjoint(_ANYONE):
        if _repeats(old, new):
            return "same"
        if _retracts(old, new) or _gives_new_value(old, new):
            return "replaces"
    return "unsure" if _overlaps(old, new) else "unrelated"


def restates(passage: str, older: str, newer: str, *, elsewhere: bool = False) -> bool:
    """Whether the passage states the old value and not the new. `elsewhere`, it must also say whose."""
    old, new = read_frame(older), read_frame(newer)
    stale = (old.value_terms - new.terms) or (old.terms - new.terms)
    fresh = (new.value_terms - old.terms) or (new.terms - old.terms)
    about = old.subject or frozenset(old.said) - stale - {LIKING}
    cue = _CUES.get(old.attribute or "")
    stated = False
    for sentence in split_sentences(passage):
        words = fold(sentence)
        if elsewhere and not (old.subject or _ADDRESSED.search(words)):
            continue
        found = set(meaning(words))
        if elsewhere and not about <= found:
            continue
        if (about and 2 * len(about & found) <= len(about)) or (cue and not cue.search(words)):
            continue
        if old.negative == new.negative:
            if fresh and fresh <= found:
                return False
            stated |= bool(stale) and stale <= found
        elif old.terms & new.terms <= found and (old.subject or old.order or _PERSON.search(words)):
            if is_negative(words) == new.negative:
                return False
            stated |= found.issuperset(old.said[:1])
    return stated


def _repeats(old: Frame, new: Frame) -> bool:
    is_state = old.attribute or (old.copula and new.copula and old.values) or LIKING in old.said
    alike = (old.values, old.negative, old.said) == (new.values, new.negative, new.said)
    return bool(is_state) and alike and not new.compound and _relations(old) == _relations(new)


def _relations(frame: Frame) -> list[str]:
    """The small words that terms leave out, which tell "flying to Rome" from "flying from Rome"."""
    return re.findall(r"\b(?:from|with|without|his|her|their)\b", frame.words)


def _retracts(old: Frame, new: Frame) -> bool:
    if new.compound or (new.attribute and new.attribute != old.attribute):
        return False
    if new.former and not old.negative and new.former <= old.terms and not old.attribute:
        return old.terms - new.former <= new.terms | _HABITS
    if old.negative == new.negative:
        return False
    if old.terms == new.terms and old.attribute == new.attribute:
        return True
    denied = new.terms - new.subject - _HABITS
    same_verb = len(new.said) > 1 and old.said[:1] == new.said[:1]
    return (
        new.retracts
        and bool(denied)
        and denied <= old.terms
        and (same_verb or old.terms - new.terms <= _HABITS)
    )


def _gives_new_value(old: Frame, new: Frame) -> bool:
    if old.negative or new.negative or not (new.changed or old.subject.isdisjoint(_SEVERAL)):
        return False
    if old.attribute or new.attribute:
        return old.attribute == new.attribute and _changes_attribute(old, new)
    if new.compound:
        return False
    if LIKING in old.said and not old.order:
        return _prefers_another(old, new)
    differing = {kind for kind in old.values if old.values[kind] != new.values.get(kind)}
    if not differing or old.values.keys() != new.values.keys():
        return False
    if set(old.said) != set(new.said):
        # "Standup moved to 10:30" need not repeat the verb of "Standup starts at 9:00".
        shorter = set(new.said) < set(old.said) and len(old.said) - len(new.said) == 1
        return bool(old.subject) and new.changed and shorter
    if old.order and new.order:
        # In "On Mondays use French", the day is a condition and not the value.
        return len(differing) == 1 and (
            new.changed or differing <= {"currency", "language", "units", "length"}
        )
    if not old.subject:
        counts = differing == {"number"} and re.match(r"(?:i|we) have\b", new.words) is not None
        return (new.changed or counts) and differing <= {"number", "time", "day", "date"}
    recurs = "day" in differing and re.search(r"days\b|\bevery\b", new.words) is not None
    return new.changed or (len(differing) == 1 and not recurs)


def _changes_attribute(old: Frame, new: Frame) -> bool:
    before, after = old.value_terms, new.value_terms
    if before <= after or after <= before:
        return False
    if old.attribute in ("sign-off", "name") and old.said != new.said:
        return False  # One of them holds only sometimes.
    if old.attribute in ("job", "place", "diet", "status"):
        return new.changed
    if old.attribute == "home":
        if new.words.startswith("we") != old.words.startswith("we") and re.search(r"moved to", new.words):
            return False  # Teams move to products.
        if not new.changed and (
            new.said or before.isdisjoint(_WIDE_PLACES) != after.isdisjoint(_WIDE_PLACES)
        ):
            return False  # A second home, or a town and its country.
    return new.changed or not new.said


def _prefers_another(old: Frame, new: Frame) -> bool:
    """Likes add up, but only one of a kind is preferred."""
    if "prefer" not in old.words or "prefer" not in new.words or old.said == new.said:
        return False
    if sorted(old.said) == sorted(new.said):
        return all(re.search(r" (?:over|to|rather than) ", each.words) for each in (old, new))
    return new.changed and len(old.said) == len(new.said) == 3 and old.said[-1] == new.said[-1]


def _overlaps(old: Frame, new: Frame) -> bool:
    if old.attribute and old.attribute == new.attribute:
        return True
    if old.subject and (new.changed or old.values.keys() & new.values.keys()):
        return True
    before, after = old.subject.union(old.said), new.subject.union(new.said)
    shared = (before & after) - {LIKING}
    signalled = new.changed or old.negative != new.negative or old.values.keys() & new.values.keys()
    return bool(signalled and shared) and 2 * len(shared) >= min(len(before), len(after)) + (len(shared) == 1)
