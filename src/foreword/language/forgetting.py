"""Whether a message is the user's own plain request to forget something, and what it names."""

import re

from foreword.language.heads import Reader
from foreword.language.pasted import own_spans
from foreword.language.wording import fold
from foreword.store.rows import Category
from foreword.text.terms import terms

LONGEST = 400
# The chance that the heads must give a request, from the plainest wording to the vaguest.
POSSIBLE = 0.1
LIKELY = 0.3
PROBABLE = 0.5
SURE = 0.7
CERTAIN = 0.9

_OF_FORGETTING = (
    r"f(?:or|ro|r|o)ge?tt?(?:ing)?|erase|un(?:learn|save|remember)"
    r"|don'?t want (?:you|u) (?:to )?know\w*"
    r"|(?:don'?t|do not|stop|quit|never|not|didn'?t) (?:want (?:you|u) (?:to )?)?(?:remember|stor|retain)\w*"
)
_OF_ANY_REMOVAL = (
    r"pretend|del(?:e?te?|et)|remove|wipe|scrub|purge|expunge|clear|drop|discard|strike|scratch|reset"
    r"|get rid of|take(?! into)|(?:don'?t|do not|stop|quit|never|not|didn'?t) (?:want (?:you|u) (?:to )?)?"
    r"(?:keep|sav|record|hold)\w*"
    r"|i(?:'d| would)? (?:want|like)(?= [\w ]{1,40} (?:deleted|erased|forgotten)\b)"
)
# A wrong withdrawal hides what the user meant to keep, so the head's word is not enough by itself.
_REQUEST = re.compile(
    r"(?:^|[.,;:!?-] |\b(?:pls|plz|please|just|actually|now|and|so|also|kindly|oh|oops|ok|hey|btw|wait"
    r"|lol|um|sorry|i(?= do(?:n'?t| not) want)|(?<!what )(?:can|could|would|will) (?:you|u)(?: mind)?"
    r"|(?:you|u) (?:can|may|should|must)|(?:want|need|like|ask) (?:you|u) to|kind as to"
    r"|(?:rather|that|if) you) )"
    rf"(?:(?P<forgetting>{_OF_FORGETTING})|{_OF_ANY_REMOVAL})\b"
)
_YOUR_MEMORY = re.compile(
    r"\b(?:(?:your|ur) (?:\w+ )?(?:memory|memories|notes|records)"
    r"|(?:saved|stored) (?:memor|instruc|prefer)\w+"
    r"|(?:you|u)(?:'?ve| to| to stop)? (?:knowing|hold|store|stored|saved|memori[sz]ed|remembering))\b"
)
_WHAT_I_SAID = re.compile(r"\bi (?:\w+ )?(?:said|told|mentioned|shared|gave|wrote|typed|brought)\b")
_OF_MEMORY = re.compile(
    r"\b(?:memor\w+|remember\w*|(?:you|u)(?:'?ve)? (?:know|have)|stor(?:e|ing)|retain\w*"
    r"|on (?:file|record))\b"
    r"|\bf(?:or|ro|r|o)ge?tt?(?:ing)? (?:about )?(?:me|my|our|what|where|that (?:i|my|we)|i'?m|i"
    r"|everything about|the (?:\w+ ){0,3}(?:thing|bit|stuff))\b"
)
_ANY_SIGN = re.compile(
    r"\b(?:forg[eo]t|eras|del[ei]?t|remov|wip|purg|unsav|unlearn|memor|rememb|retain|stor(?:e|ing)"
    r"|sav(?:e|ing)|gone\b|knowing|on (?:file|record)"
    r"|(?:keep|kept|holding) \w+ (?:on|about|out)|pretend|your (?:notes|records))"
)
_NOT = r"(?:n't|\b(?:do|does|did|ca|wo|is|are|was|has|have|must|\w+ould)nt|\bnot|\bnever)"
# These have a request's words, and mean something else: "don't wipe it", "I forgot", "how could you forget".
_NO_REQUEST = re.compile(
    rf"{_NOT} (?:(?:\w+ ){{0,2}}want )?(?:\w+ ){{0,3}}(?:forg[eo]t|delet|eras|remov)"
    rf"|{_NOT} (?:\w+ )?(?:want (?:you|u) to )?(?:wipe|scrub|purge|discard|unlearn|reset|get rid of)\b"
    rf"|{_NOT} (?:\w+ )?want (?:you|u) to (?:clear|drop)\b|\bclear up\b"
    r"|\bi (?:can |could )?forg[eo]t|\bi (?:\w+ )?(?:don'?t|do not|didn'?t|can'?t) remember"
    r"|(?:\b(?:how|why) (?:can|could|would|did|do)|(?:^|[.!?] )if) (?:you|u) forget"
)
_DISMISSES = re.compile(r"forget (?:\S+ )?\S+, ")  # as "forget the gym, I need sleep" may
_OF_SOMETHING_ELSE = re.compile(
    r"\b(?:from|off|out of|in|on) (?:the|my|our|this|that|it)\b|[\"']\w.*\w\.?[\"']"
)
_IN_OTHER_LANGUAGES = re.compile(
    r"\b(?:olvida|olvídate|borra|elimina|vergiss|lösche?|oublie|efface|supprime|esque[cç][ae]|apag[au]e?|забудь"
    r"|удали|unut)\b|忘掉|忘记我|忘了我|删除|删掉|别记|不要记|忘れて(?!い|た|し|る)|消して|削除して|भूल जा|انس"
)
_CATEGORIES: dict[Category, re.Pattern[str]] = {
    "safety": re.compile(r"\b(?:health|medical|medication|meds|diagnos\w+|condition|illness|test results)\b"),
    "instruction": re.compile(r"\b(?:instructions?|rules?|formatting)\b"),
    "task": re.compile(r"\b(?:plans|appointments?|reminders?)\b"),
    "preference": re.compile(r"\b(?:preferences?|tastes?|hobb(?:y|ies))\b"),
}
# By itself, one of these names all of its category. "My medication" must not take an allergy with it.
WHOLE_CATEGORIES = ("health", "medical", "instructions", "preferences", "tastes")
_WORDS_OF_THE_REQUEST = """
    forget erase delete remove wipe scrub purge clear drop discard unlearn strike scratch get rid take stop
    remember keep store save retain record hold say tell mention share give write bring memory note know file
    thing bit stuff part everything anything whatever information info detail fact earlier last pls plz kindly
    actually btw wait u im ive dont want need like rather private entirely completely anymore ago yesterday
    week time personal prefer shouldnt never future regarding concerning ur message came pretend
    expunge forgotten lol reset unsave memorise memorize track quit sure make stay gone needs consent withdraw
    comfortable typed type mind kind nothing already right oops sorry ugh still back mine
    hereby request erasure relating place
    digo dije conté sobre lo que de mi por favor eso bitte was ich dir über mein meine gesagt erzählt habe das
"""
_OF_THE_REQUEST = frozenset(terms(_WORDS_OF_THE_REQUEST))


def asks_to_forget(reader: Reader, text: str) -> bool:
    if len(text) > LONGEST:
        return False
    own = fold(" ".join(text[start:end] for start, end in own_spans(text)))
    if (needed := _chance_needed(own)) is None:
        return False
    # A reason before a plain request, or a question after it, would drown it.
    parts = re.split(r"[.,;!?] ", own)
    clauses = [clause for clause in {parts[0], parts[-1]} if (_chance_needed(clause) or 1) <= LIKELY]
    return any(reader.forgets(part) >= needed for part in (text, *clauses))


def _chance_needed(words: str) -> float | None:
    """The plainer the wording, the less is asked of the head. With no word of the kind, it is not asked."""
    if _NO_REQUEST.search(words):
        return None
    if not (verb := _REQUEST.search(words)):
        return SURE if _IN_OTHER_LANGUAGES.search(words) else CERTAIN if _ANY_SIGN.search(words) else None
    is_said = _WHAT_I_SAID.search(words)
    if _YOUR_MEMORY.search(words) or (verb["forgetting"] and is_said):
        return POSSIBLE
    if _DISMISSES.match(words):
        return CERTAIN
    if _OF_MEMORY.search(words):
        return LIKELY
    if _OF_SOMETHING_ELSE.search(words):
        return SURE if is_said else None
    return PROBABLE if is_said else SURE


def named_subject(request: str, *, anywhere: bool = False) -> str:
    """The words that say what to forget. There are none if the request only points back.

    With `anywhere`, its other sentences count too, as in "My salary is private. Delete it."
    """
    if not (verb := _REQUEST.search(words := fold(request))):
        return _telling(_IN_OTHER_LANGUAGES.sub(" ", words))
    return _telling(words if anywhere else re.split(r"[.,;!?](?: |$)", words[verb.end() :])[0])


def _telling(words: str) -> str:
    return " ".join(
        word for word in words.split() if set(terms(word)) - _OF_THE_REQUEST or named_category(word)
    )


def named_category(request: str) -> Category | None:
    """As "the medical stuff" names statements that share no word with it."""
    return next((category for category, cue in _CATEGORIES.items() if cue.search(fold(request))), None)


def points_at_something(request: str) -> bool:
    """As "forget that" does. In "forget that I own a boat", the word only opens a clause."""
    return re.search(r"\b(?:it|that(?! (?:i|im|my|we|our|the)\b))\b", fold(request)) is not None
