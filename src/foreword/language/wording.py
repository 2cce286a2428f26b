"""The English patterns that several readers of a statement share."""

import re
from functools import lru_cache

from foreword.text.terms import terms

ADVERBS = (
    r"(?:(?:\w{2,20}ly|also|just|still|now|do|very|quite|much|so|kinda|kind of|sort of|a bit|a little) ){0,3}"
)
WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)days?"
MONTH = r"(?:january|february|march|april|may|june|july|august|september|october|november|december)"
KIN = (
    r"(?:wife|husband|partner|spouse|fianc[eé]e?|(?:girl|boy)friend|sons?|daughters?"
    r"|kids?|child|children|twins|mother|father|mum|mom|dad|parents|sisters?|brothers?"
    r"|grand(?:mother|father|son|daughter|children)|dogs?|cats?)"
)
TRADE = (
    r"(?:\w{3,}(?:ist|ian|eer)|nurse|doctor|surgeon|teacher|professor|lecturer|student|developer"
    r"|programmer|designer|manager|director|producer|writer|editor|author|lawyer|solicitor|accountant"
    r"|consultant|analyst|architect|researcher|chef|baker|pilot|driver|farmer|plumber|carpenter|mechanic"
    r"|officer|assistant|founder|freelancer|worker|coach|vet|photographer|translator|paramedic|midwife)"
)
# People "move to" these without moving house.
PLATFORM = (
    r"(?:linux|ubuntu|debian|windows|mac\w{0,4}|android|ios|iphone|aws|azure|gcp|google|git\w*|postgres\w*"
    r"|\w*sql\w*|mongo\w*|kafka|redis|docker|kubernetes|python|rust|go|java\w*|typescript|react|vue|\w*vim"
    r"|emacs|vs ?code|slack|teams|zoom|notion|obsidian|jira|figma|firefox|chrome|spotify|gmail|outlook)\b"
)
LIKE = r"(?:like|love|enjoy|adore|prefer|favou?r)"
DISLIKE = r"(?:dislike|hate|detest|despise|loathe|abhor|(?:can't|cannot) (?:stand|bear|abide))"
NEGATION = re.compile(
    rf"n't\b|\b(?:not|no|never|cannot|nor|neither|none|against|{DISLIKE}[sd]?|aversion"
    r"|(?:avoid|refus|reject|declin)\w*|stop(?:ped)?(?= \w+ing)|quit|g[ai]ven? up|rul(?:ed|es) out)\b"
)
FIRST_PERSON = re.compile(r"\b(?:i|me|my|mine|we|our|ours|us)\b")
FILLER = re.compile(
    r"(?:[\W_]{1,8}|(?:ok(?:ay)?|yes|yeah|yep|sure|oh|hi|hello|hey|hm+|um+|cool|thanks(?=[,.!])|btw|fyi"
    r"|also|and|but|so|plus|actually|anyway|honestly|personally|however|unfortunately|please|by the way"
    r"|for the record|because(?! of)|since(?= i\b)|as(?= i\b)|just so you know|for (?:context|reference)"
    r"|(?:remember|note|keep in mind|don't forget)(?: that|[,:]|(?= (?:i|my|we|our)\b))"
    r"|(?:no|nope|well|great|right|sorry|update|correction|good news|oops)[,:!])(?![\w'-]))*+"
)

_APOSTROPHES = str.maketrans("’‘“”", "''\"\"")
_NUMBER_WORDS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
DIGITS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS, start=2)}
_TOKEN = re.compile(r"\d+(?:[.,:/-]\d+)*|[^\W\d_]+(?:'[a-z]{1,2}\b)?[+#]*|[$€£¥%]")


def fold(text: str) -> str:
    """Lower case with plain quotes and single spaces."""
    return " ".join(text.translate(_APOSTROPHES).lower().split())


def core(text: str) -> str:
    """The folded text without the words that only open it ("Oh, and by the way")."""
    return FILLER.sub("", fold(text), count=1)


def tokens(folded: str) -> list[str]:
    """Words and numbers in order, with small numbers as digits."""
    found = (DIGITS.get(token, token) for token in _TOKEN.findall(folded))
    return [token.replace(",", "").removesuffix(":00") for token in found]


def content(folded: str) -> list[str]:
    """Stemmed content words and whole numbers, in order."""
    return [stem for token in tokens(folded) for stem in _stems(token)]


@lru_cache(maxsize=20_000)
def _stems(token: str) -> tuple[str, ...]:
    if not token[-1].isalpha():
        return (token,)
    # The stemmer leaves "allergy" and "allergic" a letter apart.
    return (
        ()
        if token.endswith("n't")
        else tuple(stem.removesuffix("i") for stem in terms(token.partition("'")[0]))
    )


def names(text: str) -> list[str]:
    """Capitalised words that do not merely start a sentence, folded."""
    return [
        word.lower() for word in re.findall(r"(?<=[\w,;] )[\"“(]?([^\W\d_]{2,})", text) if word[0].isupper()
    ]
