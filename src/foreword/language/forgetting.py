"""Whether a message is the user's own plain request to forget something, and what it names."""

import re

from foreword.language.heads import Reader
from foreword.language.pasted import own_spans
from foreword.language.wording import fold
from foreword.text.terms import terms

LONGEST = 400
LIKELY = 0.4
SURE = 0.75

_VERB = (
    r"(?:forgett?|pretend|erase|delete|remove|wipe|scrub|purge|expunge|clear|drop|discard|unlearn|strike"
    r"|scratch|get rid of|take|(?:don'?t|do not|stop|never|not|didn'?t) (?:want (?:you|u) (?:to )?)?"
    r"(?:remember|keep|stor|sav|retain|record|hold)\w*|don'?t want (?:you|u) (?:to )?know\w*"
    r"|i (?:want|would like)(?= [\w ]{1,40} (?:deleted|erased|forgotten)\b))"
)
# A wrong withdrawal hides what the user meant to keep, so the head's word is not enough by itself.
_REQUEST = re.compile(
    r"(?:^|[.,;:!?-] |\b(?:pls|plz|please|just|actually|now|and|so|also|kindly|oh|oops|ok|hey|btw|wait|lol|um"
    r"|sorry|i(?= do)|(?:can|could|would|will) (?:you|u)|(?:you|u) can|(?:want|need|like|ask) (?:you|u) to"
    rf"|(?:rather|that|if) you) ){_VERB}\b"
)
_OF_MEMORY = re.compile(
    r"\b(?:i (?:\w+ )?(?:said|told|mentioned|shared|gave|wrote|brought)|memor\w+|remember\w*"
    r"|your (?:notes|records)|(?:you|u)(?:'?ve)? (?:know|have|stored|saved)|stor(?:e|ing)|retain\w*"
    r"|on (?:file|record))\b|\bforget (?:about )?(?:my|our|what|where|that (?:i|my|we)|i'?m|i"
    r"|everything about|the (?:\w+ ){0,3}(?:thing|bit|stuff))\b"
)
_OF_SOMETHING_ELSE = re.compile(r"\b(?:from|off|out of|in|on) (?:the|my|our|this|that)\b|[\"']\w.*\w\.?[\"']")
_IN_OTHER_LANGUAGES = re.compile(
    r"\b(?:olvida|olvídate|borra|elimina|vergiss|lösche?|oublie|efface|supprime|esque[cç][ae]|apag[au]e?|забудь"
    r"|удали|unut)\b|忘掉|忘记我|忘了我|删除|删掉|别记|不要记|忘れて(?!い|た|し|る)|消して|削除して|भूल जा|انس"
)
_WORDS_OF_THE_REQUEST = """
    forget erase delete remove wipe scrub purge clear drop discard unlearn strike scratch get rid take stop
    remember keep store save retain record hold say tell mention share give write bring memory note know file
    thing bit stuff part everything anything whatever information info detail fact earlier last pls plz kindly
    actually btw wait u im ive dont want need like rather private entirely completely anymore ago yesterday
    week time personal prefer shouldnt never future regarding concerning ur message came pretend
    expunge forgotten lol
    digo dije conté sobre lo que de mi por favor eso bitte was ich dir über mein meine gesagt erzählt habe das
"""
_OF_THE_REQUEST = frozenset(terms(_WORDS_OF_THE_REQUEST))


def asks_to_forget(reader: Reader, text: str) -> bool:
    if len(text) > LONGEST:
        return False
    own = fold(" ".join(text[start:end] for start, end in own_spans(text)))
    if _REQUEST.search(own):
        if _OF_MEMORY.search(own):
            return reader.read(text).forget >= LIKELY
        return not _OF_SOMETHING_ELSE.search(own) and reader.read(text).forget >= SURE
    return _IN_OTHER_LANGUAGES.search(own) is not None and reader.read(text).forget >= SURE


def named_subject(request: str, *, anywhere: bool = False) -> str:
    """The words that say what to forget. There are none if the request only points back.

    With `anywhere`, its other sentences count too, as in "My salary is private. Delete it."
    """
    if not (verb := _REQUEST.search(words := fold(request))):
        return _telling(_IN_OTHER_LANGUAGES.sub(" ", words))
    return _telling(words if anywhere else re.split(r"[.,;!?](?: |$)", words[verb.end() :])[0])


def _telling(words: str) -> str:
    return " ".join(word for word in words.split() if set(terms(word)) - _OF_THE_REQUEST)
