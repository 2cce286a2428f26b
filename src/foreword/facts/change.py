"""Decides whether a newer statement repeats, replaces or leaves alone an older one."""

from functools import lru_cache
from typing import Literal

from foreword.facts.frames import Frame, read_frame
from foreword.facts.grounding import LIKING, is_negative, meaning
from foreword.facts.wording import content, core, fold, pattern, tokens
from foreword.text.passages import split_sentences

Relation = Literal["same", "replaces", "unsure", "unrelated"]

_CONTRACTIONS = {
    "i'm": "i am",
    "we're": "we are",
    "can't": "can not",
    "cannot": "can not",
    "won't": "will not",
}
_CONTRACTION = pattern(r"\b(?:i'm|we're|can't|cannot|won't)\b")
_IDLE = frozenset(["the", "really", "just", "still", "very", "please", "actually", "do", "does", "currently"])
# A subject has one of each of these, whatever its value looks like.
_SINGLE = frozenset(
    content(
        "favourite favorite name address email phone number manager boss landlord title timezone editor deadline budget"
    )
)
# Two of these at different times are usually two occasions.
_OCCASIONS = frozenset(
    content(
        "meeting call appointment flight train class lesson session interview exam party dinner lunch trip game test"
    )
)


@lru_cache(maxsize=4096)
def fingerprint(text: str) -> str:
    """A normal form, equal for repeats that differ in case, punctuation, contractions or filler."""
    words = _CONTRACTION.sub(lambda match: _CONTRACTIONS[match[0]], core(text))
    words = words.replace("n't", " not").replace("'ve", " have")
    kept = [token for token in tokens(words) if token not in _IDLE]
    if len(kept) > 1 and kept[0] in ("my", "our"):
        del kept[0]
    return " ".join(kept) or fold(text)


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
    if _repeats(old, new):
        return "same"
    if not (old.past or new.past or old.compound) and (_retracts(old, new) or _revalues(old, new)):
        return "replaces"
    return "unsure" if _overlaps(old, new) else "unrelated"


def restates(passage: str, older: str, newer: str) -> bool:
    """Whether the passage states the old value and not the new."""
    old, new = read_frame(older), read_frame(newer)
    stale = (old.value_terms - new.terms) or (old.terms - new.terms)
    fresh = (new.value_terms - old.terms) or (new.terms - old.terms)
    about = old.subject or frozenset(old.said) - stale - {LIKING}
    stated = False
    for sentence in split_sentences(passage):
        words = fold(sentence)
        found = set(meaning(words))
        if 2 * len(about & found) <= len(about) and about:
            continue
        if old.negative != new.negative:
            if old.terms & new.terms <= found | {LIKING}:
                if is_negative(words) == new.negative:
                    return False
                stated = True
        elif fresh and fresh <= found:
            return False
        elif stale and stale <= found and (about or _speaks_of(old, words)):
            stated = True
    return stated


_CUES = {
    "home": pattern(r"\b(?:liv\w+|home|based|mov\w+|resid\w+)\b"),
    "employer": pattern(r"\b(?:work\w*|job|employ\w+)\b"),
}


def _speaks_of(frame: Frame, words: str) -> bool:
    """A place is named for many reasons, so its name alone does not say that anyone lives or works there."""
    cue = _CUES.get(frame.attribute or "")
    return cue is None or cue.search(words) is not None


def _repeats(old: Frame, new: Frame) -> bool:
    alike = (old.attribute, old.values, old.negative, old.said) == (
        new.attribute,
        new.values,
        new.negative,
        new.said,
    )
    stative = old.attribute or (old.copula and new.copula and old.values)
    return bool(alike and stative and not (old.past or new.past or old.compound or new.compound))


def _retracts(old: Frame, new: Frame) -> bool:
    if new.compound:
        return False
    if new.former and not old.negative and new.former <= old.terms:
        return old.terms - new.former <= new.terms | _HABITS
    if old.negative == new.negative:
        return False
    if old.terms == new.terms:
        return True
    denied = new.terms - new.subject - _HABITS
    return (
        new.retracts
        and bool(denied)
        and denied <= old.terms
        and len(old.terms - new.terms - _HABITS) <= len(denied)
    )


_HABITS = frozenset([*content("use own drive play drink eat every day daily"), LIKING])


def _revalues(old: Frame, new: Frame) -> bool:
    if old.negative or new.negative:
        return False
    if old.attribute or new.attribute:
        if old.attribute != new.attribute or new.compound:
            return False
        return old.value_terms.isdisjoint(new.value_terms)
    if new.compound:
        return False
    if old.copula and new.copula and old.subject & _SINGLE and not (old.values or new.values):
        return _is_single(old) and bool(old.said and new.said) and set(old.said).isdisjoint(new.said)
    if not old.values or old.values.keys() != new.values.keys() or old.values == new.values:
        return False
    if LIKING in old.said and not new.changed:
        return False
    if set(old.said) != set(new.said):
        # "Standup moved to 10:30" need not repeat the verb of "Standup starts at 9:00".
        return bool(old.subject) and new.changed and not new.said and len(old.said) <= 1
    if new.changed:
        return LIKING not in old.said
    if not old.subject:
        return old.values.keys() <= {"currency", "language", "units"} and old.order and new.order
    return old.subject.isdisjoint(_OCCASIONS) and (old.copula or "day" not in old.values)


def _is_single(frame: Frame) -> bool:
    return frame.names_value or not frame.subject.isdisjoint(content("favourite favorite"))


def _overlaps(old: Frame, new: Frame) -> bool:
    if old.attribute and old.attribute == new.attribute:
        return True
    if old.subject and (new.changed or old.values.keys() & new.values.keys()):
        return True
    before, after = set(old.said) | old.subject, set(new.said) | new.subject
    shared = (before & after) - {LIKING}
    needed = 1 if new.changed or new.retracts or old.negative != new.negative else 2
    return len(shared) >= needed and 2 * len(shared) >= min(len(before), len(after))
