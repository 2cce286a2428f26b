"""Summarises turns in their own words, and checks a model's summary against them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from foreword.facts.grounding import LIKING, is_negative, meaning, specifics
from foreword.facts.secrets import has_secret
from foreword.facts.wording import FIRST_PERSON, content, fold, names, pattern
from foreword.text.passages import split_sentences

# What the date and the speaker add to an observation when it is rendered.
_LABEL_CHARS = 40
_LONGEST_SENTENCE = 400
_GAP = " … "
_WITHHELD = "[a credential, left out]"
_ROLE_WEIGHT = {"user": 1.0, "assistant": 0.3, "tool": 0.2}
_SIGNALS = (
    (
        2.0,
        pattern(
            r"\b(?:decid\w+|agreed?|chose\w*|go(?:ing)? with|settled|confirmed|booked|approved|let's|switch\w+|moved)\b"
        ),
    ),
    (
        2.0,
        pattern(
            r"\b(?:refus\w+|declin\w+|reject\w*|against|never|won't|don't|do not|can't|cannot|must|always|cancel\w*|allerg\w+)\b"
        ),
    ),
    (
        2.0,
        pattern(
            r"\b(?:to-?do|remind|still (?:need|have|waiting)|pending|waiting|deadline|due|follow up|not yet|unresolved|next step)\b"
        ),
    ),
    (1.0, pattern(r"\b(?:help|please|(?:can|could|would) you|need|want|prefer)\b|[?？]")),
    (1.5, pattern(r"\d")),
    (0.5, FIRST_PERSON),
)
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_PRIVATE_KEY = re.compile(r"-----BEGIN .*?(?:-----END [A-Z ]{0,40}-----|\Z)", re.DOTALL)
_ACTOR = re.compile(
    r"(?:^|[;,] |\b(?:and|but|while|then|after|when) )(?=(?:the )?(?:user|assistant|tool)\b)", re.IGNORECASE
)
_REPORTING = frozenset(
    content(
        "ask say said tell told mention state note explain describe request want need seek sought help suggest recommend"
        " propose offer provide give gave list reply answer respond discuss share report return show confirm decide"
        " agree choose chose plan advice information idea option tool result regarding inquire wonder"
    )
)


@dataclass(frozen=True, slots=True)
class Turn:
    key: int
    role: str
    speaker: str | None
    at: datetime
    text: str


@dataclass(frozen=True, slots=True)
class Observation:
    text: str
    cites: tuple[int, ...]
    role: str
    speaker: str | None
    at: datetime
    weight: float


def weigh(text: str, role: str) -> float:
    """How much a text deserves its place in a summary, on a scale that is the same for every call."""
    words = fold(text)
    signals = sum(weight for weight, signal in _SIGNALS if signal.search(words))
    substance = min(len(set(content(words))), 6) / 3
    return _ROLE_WEIGHT.get(role, _ROLE_WEIGHT["tool"]) * (
        0.1 + substance + signals + 0.75 * min(len(set(names(text))), 2)
    )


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


def supported(text: str, cited: Sequence[Turn]) -> bool:
    """Whether the turns bear out an observation that a model wrote about them."""
    if not cited or not text.strip() or has_secret(text):
        return False
    labels = {
        term
        for turn in cited
        for term in content(fold(f"{turn.speaker or ''} {turn.at:%B %A %Y %Y-%m-%d} {turn.at.day}"))
    }
    actor = None
    for sentence in split_sentences(text):
        for part in filter(None, _ACTOR.split(sentence)):
            actor = _actor(part, cited) or actor
            if not _borne_out(part, actor, cited, labels):
                return False
    return True


def _ranked(turn: Turn, longest: int) -> list[tuple[float, int, str]]:
    text = _PRIVATE_KEY.sub("\n", turn.text)
    prose = _CODE.sub("\n", text)
    sentences = list(_safe_sentences(prose if prose.strip() else text, longest))
    if not sentences and turn.text.strip():
        return [(0.0, 0, _WITHHELD[:longest])]
    weighed = [(weigh(sentence, turn.role), place, sentence) for place, sentence in enumerate(sentences)]
    return sorted(weighed, key=lambda each: -each[0])


def _safe_sentences(text: str, longest: int) -> Iterator[str]:
    for sentence in split_sentences(text) or text.split():
        if has_secret(sentence):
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


def _actor(part: str, cited: Sequence[Turn]) -> str | None:
    """The role that a part of an observation speaks of, if it starts with one."""
    first = re.split(r"\W", fold(part).removeprefix("the "))[0]
    roles = {fold(turn.speaker): turn.role for turn in cited if turn.speaker}
    return first if first in _ROLE_WEIGHT else roles.get(first)


def _borne_out(part: str, actor: str | None, cited: Sequence[Turn], labels: set[str]) -> bool:
    words = fold(part)
    own = [turn for turn in cited if turn.role == actor or actor is None]
    if actor == "assistant":
        own = list(cited) if own else []
    sentences = [fold(sentence) for turn in own for sentence in split_sentences(turn.text)]
    said = {term for sentence in sentences for term in meaning(sentence)}
    anywhere = {term for turn in cited for term in meaning(fold(turn.text))}
    claimed = set(meaning(words)) - _REPORTING - labels
    # "The user accepted the assistant's suggestion of hostas" credits the words to their owner.
    known = (
        anywhere
        if re.search(r"\b(?:assistant|tool)'s|\b(?:suggested|recommended|proposed) ", words)
        else said
    )
    if not own or specifics(part) - known - labels:
        return False
    borrowed = (claimed & anywhere) - known
    if (
        2 * len(claimed & known) < len(claimed)
        or 3 * len(borrowed) > len(claimed)
        or (borrowed and LIKING in claimed)
    ):
        return False
    matching = [sentence for sentence in sentences if claimed and claimed <= set(meaning(sentence))]
    if is_negative(words):
        return any(map(is_negative, sentences))
    return not matching or not all(map(is_negative, matching))
