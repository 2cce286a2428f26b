"""The few English patterns that several readers of a text share."""

import re

from foreword.text.passages import split_sentences
from foreword.text.terms import terms

WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)days?"
MONTH = r"(?:january|february|march|april|may|june|july|august|september|october|november|december)"
FIRST_PERSON = re.compile(r"\b(?:i|me|my|mine|we|our|ours|us)\b")
NEGATION = re.compile(
    r"n't\b|\b(?:not|no|never|cannot|nor|neither|none|against|dislikes?|hates?|(?:avoid|refus|reject|declin)\w*)\b"
)
ADDITION = re.compile(r"\b(?:also|too\W*$|as well|another|additional\w*|in addition|a second)\b")

_CORRECTING = re.compile(
    r"\*\w|(?:\S+ ){0,2}(?:no(?:pe)?[,.]? (?:sorry|wait|hang on|actually|it'?s)|wait,? no|actually,? no|nope"
    r"|sorry|apologies|oops|my (?:bad|mistake)|typo|correction|i meant?|or rather|make (?:that|it)"
    r"|scratch that)\b"
)
_DECLINING = re.compile(
    r"n't\b|\b(?:no|not|cannot|unable|sorry|afraid|unfortunately|decline|against|only|must|required?"
    r"|nicht|leider|kein\w*|pas|não|non)\b|[^\0-\u036f\u2000-\u2bff\U0001f000-\U0001ffff]"
)

_QUOTES = str.maketrans("’‘“”", "''\"\"")
_FILLER = frozenset(terms("im ive dont btw pls actually always never like love now anymore user"))


def fold(text: str) -> str:
    """Lower case with plain quotes and single spaces."""
    return " ".join(text.translate(_QUOTES).lower().split())


def content(text: str) -> set[str]:
    """The terms that carry what a text says. The stemmer leaves "allergy" and "allergic" a letter apart."""
    return {term.removesuffix("i") for term in terms(text) if term not in _FILLER}


def names(text: str) -> list[str]:
    """Capitalised words that do not merely start a sentence, in lower case."""
    found = re.findall(r"(?<=[\w,;] )[\"“(]?([^\W\d_]{2,})", text)
    return [word.lower() for word in found if word[0].isupper()]


def echoing(reply: str, statement: str, *, elsewhere: bool = False) -> list[str]:
    """The sentences of an assistant's reply that say the statement back, in any words.

    `elsewhere` than in its own exchange, a sentence must have all of its terms and address the user.
    """
    said, named, found = content(statement), content(" ".join(names(statement))), []
    for sentence in split_sentences(reply) if said else ():
        shared = said & content(sentence)
        if elsewhere:
            is_personal = FIRST_PERSON.search(fold(statement)) is not None
            echoes = shared == said and (
                not is_personal or re.search(r"\byour?\b", fold(sentence)) is not None
            )
        else:
            echoes = 2 * len(shared) >= len(said) or len(shared) >= 3 or not shared.isdisjoint(named)
        if echoes:
            found.append(sentence)
    return found


def opens_a_correction(text: str) -> bool:
    """Whether it starts as people do who take back what they have just said."""
    return _CORRECTING.match(fold(text)) is not None


def may_decline(reply: str) -> bool:
    """Whether it has a word of refusal at all, or is in another script."""
    return _DECLINING.search(fold(reply)) is not None
