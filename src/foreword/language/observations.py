"""Summarises turns in their own words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from foreword.language.pasted import own_spans
from foreword.language.signals import foreign_signals, telling_words
from foreword.language.wording import FIRST_PERSON, content, fold, names
from foreword.store.lines import Observation
from foreword.text.languages import language_of
from foreword.text.passages import split_sentences
from foreword.text.secrets import has_secret

# What the date and the speaker add to an observation when it is rendered.
_LABEL_CHARS = 40
_LONGEST_SENTENCE = 400
_GAP = " … "
_WITHHELD = "[a credential, left out]"
_ROLE_WEIGHT = {"user": 1.0, "agent": 1.0, "assistant": 0.3, "tool": 0.2}
_SIGNALS = (
    (
        2.0,
        re.compile(
            r"\b(?:decid\w+|agreed?|chose\w*|go(?:ing)? with|settled|confirmed|booked|approved|let's"
            r"|switch\w+|moved)\b"
        ),
    ),
    (
        2.0,
        re.compile(
            r"\b(?:refus\w+|declin\w+|reject\w*|against|never|won't|don't|do not|can't|cannot|must|always"
            r"|cancel\w*|allerg\w+)\b"
        ),
    ),
    (
        2.0,
        re.compile(
            r"\b(?:to-?do|remind|still (?:need|have|waiting)|pending|waiting|deadline|due|follow up|not yet"
            r"|unresolved|next step)\b"
        ),
    ),
    (1.0, re.compile(r"\b(?:help|please|(?:can|could|would) you|need|want|prefer)\b|[?？]")),
    (1.5, re.compile(r"\d")),
    (0.5, FIRST_PERSON),
)
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_PRIVATE_KEY = re.compile(r"-----BEGIN .*?(?:-----END [A-Z ]{0,40}-----|\Z)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Turn:
    key: int
    role: str
    speaker: str | None
    at: datetime
    text: str


def weigh(text: str, role: str) -> float:
    """How much a text deserves its place in a summary, on a scale that is the same for every call."""
    words = fold(text)
    signals = sum(weight for weight, signal in _SIGNALS if signal.search(words))
    telling, named, language = float(len(content(words))), len(set(names(text))), language_of(text)
    if language not in ("en", None):
        signals, telling = signals + foreign_signals(text), telling_words(text)
    named = 0 if language == "de" else named  # where every noun has a capital
    weight = 0.1 + min(telling, 6) / 3 + signals + 0.75 * min(named, 2)
    return _ROLE_WEIGHT.get(role, _ROLE_WEIGHT["tool"]) * weight


def extract_observations(turns: Sequence[Turn], limit_chars: int) -> list[Observation]:
    """The weightiest sentences that fit, as at most one observation a turn, in order."""
    longest = max(1, min(_LONGEST_SENTENCE, limit_chars - _LABEL_CHARS))
    candidates = [
        # A turn's later sentences count for less, so that one long turn cannot crowd out the others.
        (weight / (1 + rank / 4), at, place, sentence)
        for at, turn in enumerate(turns)
        for rank, (weight, place, sentence) in enumerate(_ranked(turn, longest))
    ]
    chosen: dict[int, list[tuple[int, str]]] = {}
    seen = set()
    room = max(limit_chars, _LABEL_CHARS + 1)
    for _, at, place, sentence in sorted(candidates, reverse=True):
        cost = len(sentence) + (len(_GAP) if at in chosen else _LABEL_CHARS)
        said = (turns[at].speaker, fold(sentence).rstrip(".!"))
        if cost <= room and said not in seen:
            chosen.setdefault(at, []).append((place, sentence))
            seen.add(said)
            room -= cost
    return [_observe(turns[at], sorted(chosen[at])) for at in sorted(chosen)]


def bound(observations: Sequence[Observation], limit_chars: int) -> list[Observation]:
    """The weightiest observations that fit, the newer on a tie, in their order."""
    kept, room = [], limit_chars
    ranks = sorted(((each.weight, each.at, at) for at, each in enumerate(observations)), reverse=True)
    for _, _, at in ranks:
        cost = len(observations[at].text) + _LABEL_CHARS
        if cost <= room:
            kept.append(at)
            room -= cost
    return [observations[at] for at in sorted(kept)]


def _ranked(turn: Turn, longest: int) -> list[tuple[float, int, str]]:
    text = _PRIVATE_KEY.sub("\n", turn.text)
    if turn.role == "user":  # a sentence of pasted text, by itself, would pass for theirs
        own = "\n".join(text[start:end] for start, end in own_spans(text))
        text = text if len(text) <= longest or not own.strip() else own
    prose = _CODE.sub("\n", text)
    sentences = list(_safe_sentences(prose if prose.strip() else text, longest))
    if turn.role == "user" and own.strip() != text.strip() and not has_secret(text):
        sentences = [text if len(text) <= longest else text[: longest - 1] + "…"]  # with its frame
    if not sentences and turn.text.strip():
        return [(0.0, 0, _WITHHELD[:longest])]
    weighed = [(weigh(sentence, turn.role), place, sentence) for place, sentence in enumerate(sentences)]
    return sorted(weighed, key=lambda each: -each[0])


def _safe_sentences(text: str, longest: int) -> Iterator[str]:
    for before, sentence in pairwise(["", *(split_sentences(text) or text.split())]):
        # A password may stand alone on the line after its label.
        labelled = before.endswith((":", "=", " is")) and has_secret(f"{before[-80:]} {sentence}")
        if labelled or has_secret(sentence):
            continue
        if len(sentence) > longest:
            head = sentence[: longest - 1]
            sentence = (head.rpartition(" ")[0] if " " in head[longest // 2 :] else head) + "…"
        yield sentence


def _observe(turn: Turn, sentences: list[tuple[int, str]]) -> Observation:
    text, previous = "", None
    for place, sentence in sentences:
        text += sentence if previous is None else (" " if place == previous + 1 else _GAP) + sentence
        previous = place
    return Observation(text, (turn.key,), turn.role, turn.speaker, turn.at, weigh(text, turn.role))
