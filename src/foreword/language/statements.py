"""Selects, word for word, what a user's message says that is worth remembering."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from foreword.language.assertion import LONGEST_CLAUSE, Clause, read_clauses
from foreword.language.forms import Form, stated_form
from foreword.language.wording import ADVERBS, FIRST_PERSON, MONTH, WEEKDAY, content
from foreword.text.secrets import has_secret

MOST_STATEMENTS = 200
# Beyond this many characters, prose that never mentions its sender is taken for a document.
_LONGEST_NOTE = 700
# Beyond this many it may be commentary, and is kept only if it gives a number or a day.
_LONGEST_REMARK = 250
_PRECEDENCE = ("instruction", "preference", "profile", "fact")

_SMALL_TALK = re.compile(
    r"\b(?:you|your|thank\w*|sorry|(?<!the )sounds?(?= \w)(?! (?:of|and|or|in|at)\b)|seems?"
    r"|makes (?:\w+ )?sense|(?:like|love) the idea|lol|haha)\b|^(?:here|can't wait|to \w+ (?:the"
    r"|an?)|good|nice|great|got it|no problem|not)\b|\b(?:looks?|is|was|are|'s) (?:\w+ )?(?:great|good|fine"
    r"|helpful|perfect|awesome|interesting|nice|cool|useful|amazing|clear|wrong|right|lovely)(?: today)?\W*$"
    r"|^(?:the|my) (?:\w+ )?(?:error|code|function|bug|output|result|answer|problem|issue|question"
    r"|formula)s?\b|(?:n't|not) work(?:ing)?\W*$|\b(?:this time|right now|just this once)\b|:$"
)
_PASSING = re.compile(
    rf"(?:now |then )?(?:i|we)(?:'m|'re|'ve| am| are| was| have)?(?: been)? {ADVERBS}"
    r"(?:not |don't |can't |didn't )?(?:trying|tried|came across|looking|struggling|having|getting|seeing"
    r"|encountering|running into|facing|asking|feeling|curious|confused|stuck|worried|concerned|nervous"
    r"|anxious|stressed|excited|glad|happy"
    r"|tired|bored|hungry|fine|good|back|ready|done|interested|torn|lucky|proud|grateful|thankful|inspired"
    r"|upset|sad|busy|sure|love th\w+|like th\w+|lost|want|wanted|need|think|thought|feel|felt|believe"
    r"|see|know|understand|mean|meant|agree|appreciate|get|figure|seem|keep getting|can|will|going to"
    r"|an? (?:quick )?question|no idea)\b|(?:i|we)'ll\b"
)
# Said of anything but the sender, these make a remark and not a fact.
_REMARK = re.compile(
    r"\b(?:amazing|awesome|great|cool|nice|fun|special|inspiring|rewarding|important|tough|true|beautiful"
    r"|wonderful|incredible|huge|key to|can (?:be|make|really)|makes? (?:me|us|an?)|let's|really"
    r"|so \w+\W*$)\b|^(?!my |our ).*!$|^\["
)
# These carry on from what the other party said, or work a problem through.
_FOLLOWS_ON = re.compile(
    r"(?:(?:yeah|yes|yep|right|ok|okay|hmm|got it|i see)[,.!] )*(?:yeah|so|and)\b", re.IGNORECASE
)
_WORKING = re.compile(
    r"\b(?:comes? out|works? out|equals?|simplifies)\b|\d ?[=*×+^] ?\d|\b(?:is|be|'s) \d\d?/\d+\b"
)
_POINTS_AT_PASTED = re.compile(
    r"\b(?:does|like|do|with|use[sd]?|using|tried) (?:this|these|the following)\W*$"
)
_DATED = re.compile(rf"\b{MONTH} \d|\d {MONTH}\b|\bnext (?:week|month|year)\b|[$€£]\d")
_VERB = re.compile(
    r"(?<=\w)(?:'s| (?:is|are|was|were|has|have|had|will|must|can|cannot|\w+n't|go|come|run|start|meet|cost"
    r"|happen|live|work|went|got|took|left|won|lost|broke|became"
    r"|began|came|bought|sold|met|quit|\w+[^\Wsui]s|\w{2,}ed)) \S|\w \w{2,}ed\W*$"
)
_OPENS_WITH_SENDER = re.compile(r"(?:[^,]{1,40}, |now )?(?:i|we)\b")
_GIVES_VALUE = re.compile(rf"\d|{WEEKDAY}")
_GIVES_TIME = re.compile(rf"\d:\d\d|\d ?[ap]m\b|[$€£]\d|\b(?:{WEEKDAY}|{MONTH} \d|now\b)")
_LINK = re.compile(
    r"(?:[-*•] |\d{1,2}[.)] )?(?:(?:[Aa]nd|[Bb]ut|[Ss]o|plus|since|as|because|though) (?:now )?(?=I\b|we\b"
    r"|my\b|our\b|the\b|i\b))?"
)
_EXPLAINS = re.compile(
    r"but (?:I|we) (?:won|didn|haven)['’]t|because |as (?!of)|since I |though "
    r"|so I (?:need (?!to|help)|can ?not|can['’]t|must)"
)


@dataclass(frozen=True, slots=True)
class Statement:
    quote: str
    form: Form


def find_statements(text: str) -> list[Statement]:
    """The sender's own asserted, self-contained and durable sentences or clauses."""
    found = (_statement(text, group) for group in _groups(text))
    return list(dict.fromkeys(islice(filter(None, found), MOST_STATEMENTS)))


def _groups(text: str) -> Iterator[list[Clause]]:
    """Runs of clauses that make sense only together."""
    group: list[Clause] = []
    for clause in read_clauses(text):
        if group and not _continues(text, group, clause):
            yield group
            group = []
        if clause.stance in ("asserted", "taste of another"):
            group.append(clause)
    if group:
        yield group


def _continues(text: str, group: list[Clause], clause: Clause) -> bool:
    adjacent = clause.start - group[-1].end <= 3
    if not adjacent or clause.stance != "asserted" or clause.end - group[0].start > LONGEST_CLAUSE:
        return False
    if not clause.opens_sentence and _is_durable(text, group[-1]):
        # A reason or a consequence completes a statement even if it would not be kept alone.
        if _EXPLAINS.match(text, clause.start):
            return not _SMALL_TALK.search(clause.words)
        if text.startswith(("so ", "but "), clause.start):
            return _is_durable(text, clause)
    return clause.leans and _is_durable(text, clause)


def _statement(text: str, group: list[Clause]) -> Statement | None:
    first = group[0]
    quote = _LINK.sub("", text[first.start : group[-1].end], count=1)
    durable = [clause for clause in group if _is_durable(text, clause)]
    if not durable or len(quote) > LONGEST_CLAUSE or has_secret(quote):
        return None
    forms = [stated_form(clause.said) for clause in durable]
    names_nothing = _SMALL_TALK.search(first.words) or len(content(first.words)) < 2
    if (first.leans and not (first.order and len(content(first.words)) > 2)) or (
        names_nothing and first not in durable
    ):
        return None
    if first.stance != "asserted":
        return Statement(quote, "fact")  # Pinned, the other person's taste could pass for the user's.
    return Statement(quote, min(forms, key=_PRECEDENCE.index))


def _is_durable(text: str, clause: Clause) -> bool:
    words = clause.words
    if clause.stance != "asserted" or len(words) > LONGEST_CLAUSE:
        return False
    form = stated_form(clause.said)
    if form == "instruction":
        return True
    if _SMALL_TALK.search(words) or _POINTS_AT_PASTED.search(words):
        return False
    if form != "fact":
        return True
    if _PASSING.match(words):
        return _DATED.search(words) is not None
    if len(content(words)) < (1 if clause.leans or " own a" in words else 2):
        return False
    if not _OPENS_WITH_SENDER.match(words) and _REMARK.search(words) and not _GIVES_VALUE.search(words):
        return False
    if FIRST_PERSON.search(words):
        return bool(_OPENS_WITH_SENDER.match(words) or _VERB.search(words))
    if _WORKING.search(words) or (_FOLLOWS_ON.match(clause.said) and not _GIVES_TIME.search(words)):
        return False
    longest = _LONGEST_NOTE if _GIVES_VALUE.search(words) else _LONGEST_REMARK
    return len(text) <= longest and _VERB.search(words) is not None
