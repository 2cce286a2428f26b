"""Summarises turns in their own words, and checks a model's summary against them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from foreword.language.assertion import read_clauses
from foreword.language.forms import form_of
from foreword.language.grounding import LIKING, is_negative, meaning, points, predicates, specifics
from foreword.language.wording import FIRST_PERSON, content, fold, names
from foreword.store.lines import Observation
from foreword.text.passages import split_sentences
from foreword.text.secrets import has_secret

# What the date and the speaker add to an observation when it is rendered.
_LABEL_CHARS = 40
_LONGEST_SENTENCE = 400
_GAP = " … "
_WITHHELD = "[a credential, left out]"
_ROLE_WEIGHT = {"user": 1.0, "assistant": 0.3, "tool": 0.2}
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
_NEXT_ACTOR = re.compile(
    r"(?:^|[;,] |\b(?:and|but|while|then|after|when) )(?=(?:the )?(?:user|assistant|tool)\b)", re.IGNORECASE
)
_REPORTING = frozenset(
    content(
        "ask say said tell told mention state note explain describe request want need seek sought help"
        " suggest recommend"
        " propose offer provide give gave list reply answer respond discuss share report return show"
        " confirm decide"
        " agree choose chose plan advice information idea option tool result regarding inquire wonder"
    )
)
_CREDITS = re.compile(r"\b(?:assistant|tool)'s|\b(?:the|was|were) (?:suggested|recommended|proposed)\b")
# These say that something came up, and not that it is so.
_ONLY_REPORTS = re.compile(
    r"\b(?:ask|request|wonder|inquir|shar|past|discuss|consider|unsure|uncertain|help|might|whether|question"
    r"|some|others|advice|explor|sought|seek)\w*"
)
_COMMITS = re.compile(r"\b(?:decid|agree|chose|will|settled|approv)\w*")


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
        for part in filter(None, _NEXT_ACTOR.split(sentence)):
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


def _actor(part: str, cited: Sequence[Turn]) -> str | None:
    """The role that a part of an observation speaks of first."""
    roles = {role: role for role in _ROLE_WEIGHT} | {
        fold(turn.speaker): turn.role for turn in cited if turn.speaker
    }
    return next((roles[word] for word in re.findall(r"\w+", fold(part)) if word in roles), None)


def _borne_out(part: str, actor: str | None, cited: Sequence[Turn], labels: set[str]) -> bool:
    words = fold(part)
    if actor is None and form_of(part) != "fact":
        actor = "user"  # A taste or an order with no owner would be read as the user's.
    own = [turn for turn in cited if actor in (turn.role, None)]
    anywhere = {term for turn in cited for term in meaning(fold(turn.text))}
    borrows_openly = actor != "user" or _CREDITS.search(words) is not None
    known = anywhere if borrows_openly else {term for turn in own for term in meaning(fold(turn.text))}
    if not own or specifics(part) - known - labels:
        return False
    for predicate in predicates(words):
        terms = set(meaning(predicate))
        claimed = (terms - _REPORTING - (labels - known)) or terms
        if 2 * len(claimed & known) < len(claimed) or 3 * len((claimed & anywhere) - known) > len(claimed):
            return False
        strict = not (borrows_openly or _ONLY_REPORTS.search(predicate))
        if strict and not _asserted(predicate, claimed, set(meaning(words)), own):
            return False
    return True


def _asserted(predicate: str, claimed: set[str], whole: set[str], turns: Sequence[Turn]) -> bool:
    """Whether the user says this of themselves, the same way round, and does not merely mention it."""
    firm = LIKING in claimed or _COMMITS.search(predicate) is not None
    stances = ("asserted", "taste of another", "request", *(() if firm else ("question",)))
    negative = is_negative(predicate)
    found: set[str] = set()
    for turn in turns:
        clauses = list(read_clauses(turn.text))
        for point in (point for at in range(len(clauses)) for point in points(clauses, at)):
            about_another = LIKING in claimed or point.clause.words.startswith("my ")
            if about_another and not point.owner <= whole:
                continue
            if point.clause.stance in stances and point.negative == negative:
                found.update(point.terms)
    if LIKING in claimed:
        return 2 * len(found & claimed - {LIKING}) >= len(claimed) - 1 and (negative or LIKING in found)
    return 2 * len(found & claimed) >= len(claimed)
