"""The few English wordings in which one statement plainly replaces another.

A wrong replacement hides a true statement, and a missed one costs little, as the two are linked anyway.
So each side must be one simple sentence, and the newer must itself say that something has changed.
"""

import re
from typing import NamedTuple

from foreword.language.normal_form import normal_form
from foreword.language.wording import MONTH, WEEKDAY

_LONGEST = 160
_MOVED = (
    r"(?:has |have |was |got )?(?:been )?(?:moved|changed|rescheduled|shifted|pushed|postponed|raised"
    r"|increased"
    r"|reduced|lowered|(?:gone|went) (?:up|down))(?: back| forward| up)?(?: from \S+(?: [ap]m)?)? to"
)
_VALUES = {
    "time": r"\d\d?(?:[:.]\d\d)? ?[ap]m|\d\d?:\d\d|noon",
    "day": WEEKDAY,
    "date": rf"{MONTH} \d\d?(?:st|nd|rd|th)?|\d\d?(?:st|nd|rd|th)? (?:of )?{MONTH}",
    "amount": r"[$€£]?\d[\d,.]*k?"
    r"(?P<unit>(?: (?:euros|dollars|pounds))?(?: (?:a|per) (?:day|week|month|year))?)",
}
_THING = (
    r"(?P<thing>(?!(?:i|we|it|that|this|he|she|they|his|her|their|an?|your?)\b)[\w'-]+(?: [\w'-]+){0,3}?)"
)
_NAME = r"(?P<value>[\w&.'-]+(?: [\w&.'-]+){0,2}?)"
_TRADE = r"(?:engineer|developer|programmer|designer|manager|analyst|scientist|accountant|nurse|consultant)"
_LANGUAGES = r"english|french|german|spanish|italian|portuguese|dutch|chinese|japanese|korean|arabic|hindi"
_TASTE = r"(?:like|love|enjoy)"

# Each names what one has only one of at a time. A `moved` group says by itself that there was a change.
_WORDINGS = [
    (subject, re.compile(wording))
    for subject, wording in [
        *(
            (
                kind,
                rf"{_THING} (?:(?P<moved>{_MOVED})|(?:is|are|starts|costs)(?: at| on)?) (?P<value>{value})",
            )
            for kind, value in _VALUES.items()
        ),
        ("home", rf"i live in (?!an? ){_NAME}"),
        ("employer", rf"i work (?:at|for) (?!an? |home|night|weekend){_NAME}"),
        ("employer", rf"i (?:have )?(?P<moved>joined) (?!an? |my |our ){_NAME} as an? (?:\w+ )?{_TRADE}"),
        ("sign-off", rf"(?:always )?sign off with {_NAME}"),
        ("language", rf"(?:always )?(?:answer|reply|respond)(?: to me)? in (?P<value>{_LANGUAGES})"),
        ("currency", r"(?:always )?(?:quote|give|show) prices in (?P<value>euros|dollars|pounds|yen|francs)"),
        ("taste", rf"i (?P<value>(?:not |(?P<moved>no longer ))?){_TASTE} {_THING}"),
    ]
]
_CHANGED = re.compile(r"^(?:from now on|going forward) |(?<!for)(?<!right) (?:from now on|now|any ?more)\b")
_QUALIFIED = re.compile(r"[?\n\"“]|[,;.!] \S")
_CONDITION = re.compile(
    r"\b(?:also|too|well|as|and|or|but|if|when|for|on|in|at|during|next|this|last|today|tomorrow|tonight|other"
    r"|second|new|old|only|now|said|says|think|maybe|sometimes|lol|jk)\b"
)
_LABELLED = re.compile(r"\W*(?:(?i:the|my|our) )?((?:\w+ ){1,3}?)(?:number |no\. |#)?([A-HJ-Z]|\d+)\b")
_GIVES_VALUE = re.compile(r"\b(?:i|im|we|is|are|was|at|on|to|of|for|in|by|now|has|\w+ed|\w+[^s]s) ")
_FRAME = re.compile(
    r"(?!(?:it|that|this|there) )(?:[\w'-]+ ){1,4}?(?:is|are|costs|live in|work (?:at|as|for)) "
)


class Claim(NamedTuple):
    subject: str
    value: str
    changed: bool


def read_claim(text: str) -> Claim | None:
    if len(text) > _LONGEST or _QUALIFIED.search(text.strip().partition(" ")[2].replace("now on,", "")):
        return None
    words, marks = _CHANGED.subn("", normal_form(text))
    for kind, wording in _WORDINGS:
        if found := wording.fullmatch(words):
            parts = found.groupdict("")
            if _CONDITION.search(f"{parts.get('thing', '')} {parts['value']}"):
                return None
            subject = f"{kind} {parts.get('thing', '')} {parts.get('unit', '')}"
            value = parts["value"].replace("no longer", "not")
            return Claim(subject, value, bool(marks or parts.get("moved")))
    return None


def are_variants(one: str, other: str) -> bool:
    """Whether they speak of two like things, such as plan A and plan B, however alike the rest is."""
    first, second = _LABELLED.match(one), _LABELLED.match(other)
    if not (first and second) or first[2] == second[2]:
        return False
    return first[1].lower() == second[1].lower() and not _GIVES_VALUE.search(first[1].lower())


def same_frame(one: str, other: str) -> bool:
    """Whether both give a value to the same thing, as "my manager is ..." does."""
    first, second = _FRAME.match(normal_form(one)), _FRAME.match(normal_form(other))
    return bool(first and second and first[0] == second[0])


def replaces(older: str, newer: str) -> bool:
    old, new = read_claim(older), read_claim(newer)
    if not (old and new and new.changed and old.subject == new.subject):
        return False
    before, after = set(old.value.split()), set(new.value.split())
    return before != after and not (before and after and (before < after or after < before))
