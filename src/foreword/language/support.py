"""Checks an observation that a language model wrote against the turns that it cites.

What fails is not lost: the turns' own sentences stand in for it.
"""

import re
from collections.abc import Sequence

from foreword.language.observations import Turn
from foreword.language.pasted import own_spans
from foreword.language.wording import NEGATION, content, fold, names
from foreword.text.passages import split_sentences
from foreword.text.secrets import has_secret

_ROLES = ("user", "assistant", "tool")
_NEXT_ACTOR = re.compile(
    r"(?:^|[;,] |\b(?:and|but|while|then|after|when) )(?=(?:the )?(?:user|assistant|tool)\b)", re.IGNORECASE
)
_NEXT_CLAUSE = re.compile(r"[;,]? (?:and|but|so) |; ")
_REPORTING = content(
    "ask say tell mention state note explain describe request want need seek sought help suggest recommend"
    " propose offer provide give list reply answer respond discuss share report return show confirm decide"
    " agree choose plan advice information idea option tool result regarding inquire wonder assistant"
    " prefer enjoy dislike hate"
)
_CREDITS = re.compile(r"\b(?:assistant|tool)'s|\b(?:the|was|were) (?:suggested|recommended|proposed)\b")
# These say that something came up, and not that it is so.
_ONLY_REPORTS = re.compile(
    r"\b(?:ask|request|wonder|inquir|shar|past|discuss|consider|unsure|uncertain|help|might|whether|question"
    r"|some|others|advice|explor|sought|seek)\w*"
)
_FIRM = re.compile(
    r"\b(?:decid|agree|chose|will|settled|approv|like|love|prefer|enjoy|hate|dislike|always|never)\w*"
)
_NOT_ASSERTED = re.compile(r"\b(?:if|maybe|might|says?|said|thinks)\b|\?$")
_NAMED_FIRST = re.compile(r"^([A-Z][a-z]+)(?<!ing) (?:is|was|has|and|will|\w+ed)\b")
_OTHERS = re.compile(r"(?:my|our) (\w+)")


def supported(text: str, cited: Sequence[Turn]) -> bool:
    if not cited or not text.strip() or has_secret(text):
        return False
    labels = content(
        " ".join(f"{turn.speaker or ''} {turn.at:%B %A %Y %m %d} {turn.at.day}" for turn in cited)
    )
    roles = {role: role for role in _ROLES} | {
        fold(turn.speaker): turn.role for turn in cited if turn.speaker
    }
    actor = None
    for sentence in split_sentences(text):
        for part in filter(None, _NEXT_ACTOR.split(sentence)):
            actor = next((roles[word] for word in re.findall(r"\w+", fold(part)) if word in roles), actor)
            # A taste, an order or a decision with no owner would be read as the user's.
            if not _borne_out(part, actor or ("user" if _FIRM.search(fold(part)) else None), cited, labels):
                return False
    return True


def _borne_out(part: str, actor: str | None, cited: Sequence[Turn], labels: set[str]) -> bool:
    own = [turn for turn in cited if actor in (turn.role, None)]
    anywhere = content(" ".join(turn.text for turn in cited))
    borrows_openly = actor != "user" or _CREDITS.search(fold(part)) is not None
    known = anywhere if borrows_openly else content(" ".join(turn.text for turn in own))
    specifics = content(" ".join(names(part) + _NAMED_FIRST.findall(part))) | {
        term for term in content(part) if term[0].isdigit()
    }
    if not own or specifics - known - labels - _REPORTING:
        return False
    for clause in _NEXT_CLAUSE.split(fold(part)):
        claimed = (content(clause) - _REPORTING - (labels - known)) or content(clause)
        if 2 * len(claimed & known) < len(claimed) or 3 * len((claimed & anywhere) - known) > len(claimed):
            return False
        is_strict = claimed and not (borrows_openly or _ONLY_REPORTS.search(clause))
        if is_strict and 2 * len(claimed & _asserted(clause, content(part), own)) < len(claimed):
            return False
    return True


def _asserted(clause: str, whole: set[str], turns: Sequence[Turn]) -> set[str]:
    """The terms that the user says of themselves, the same way round as the clause, and not in passing."""
    found: set[str] = set()
    is_firm, is_negative = _FIRM.search(clause), bool(NEGATION.search(clause))
    for turn in turns:
        own = "\n".join(turn.text[start:end] for start, end in own_spans(turn.text))
        before = ""
        for sentence in map(fold, split_sentences(own)):
            for said in _NEXT_CLAUSE.split(sentence):
                other = _OTHERS.match(said)
                is_theirs = not other or content(other[1]) <= whole
                is_meant = not (is_firm and _NOT_ASSERTED.search(said))
                if is_theirs and is_meant and bool(NEGATION.search(said)) == is_negative:
                    found |= content(f"{said} {before}" if re.search(r"\b(?:it|them)\b", said) else said)
                before = said
    return found
