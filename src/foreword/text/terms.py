"""Turn text in any script into the terms that keyword search compares."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

import Stemmer

MAX_WORD_CHARS = 80

_STOP_WORDS = """
    a about above after again all also am an and any are as at be because been before being below between
    both but by can cannot could did do does doing done down during each either else even ever few for from
    further had has have having he her here hers herself him himself his how i if in into is it its itself
    just let me might more most much must my myself neither no nor not now of off on once only onto or other
    our ours ourselves out over own really same shall she should so some such than that the their theirs
    them themselves then there these they this those through to too under until up upon us very was we were
    what when where whether which while who whom whose why will with would yet you your yours yourself
    yourselves ah bye cheers goodbye haha hello hey hi hmm lol nope oh ok okay please thank thanks thx wow
    yeah yep yes
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# The stemmer only removes endings, so it cannot tell that these are forms of one word.
_IRREGULAR_FORMS = """
    ate:eat became:become began:begin begun:begin bought:buy broke:break broken:break brought:bring
    built:build came:come caught:catch children:child chose:choose chosen:choose drank:drink drawn:draw
    drew:draw driven:drive drove:drive eaten:eat fell:fall felt:feel flew:fly flown:fly forgot:forget
    found:find gave:give given:give gone:go got:get gotten:get grew:grow grown:grow heard:hear held:hold
    hid:hide hidden:hide kept:keep knew:know known:know lent:lend lost:lose made:make men:man met:meet
    paid:pay ran:run rode:ride said:say sang:sing saw:see seen:see sent:send slept:sleep sold:sell
    spent:spend spoke:speak spoken:speak swam:swim taken:take taught:teach thought:think threw:throw
    told:tell took:take went:go women:woman won:win wore:wear written:write wrote:write
"""
_BASE_FORMS = dict(pair.split(":") for pair in _IRREGULAR_FORMS.split())

_HAN = "\u3400-\u9fff\U00020000-\U0003134f"
# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, and Korean joins particles to its words.
_UNSPACED = f"\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc\uac00-\ud7a3{_HAN}"
# \w lacks the vowel signs of Indic scripts.
_LETTERS = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])+"
_WORD = re.compile(rf"([{_UNSPACED}]+)|({_LETTERS}(?:[-_./:,'’]{_LETTERS})*)")
# In "plan A", the letter is a label and no article.
_LABELLED = re.compile(r"([a-z]{2,20}) ([A-HJ-Z])\b(?![-'’.]\w)")
_CAPITAL_ALONE = re.compile(r" [A-HJ-Z]\b")
_JOINER = re.compile(r"[-_./:,'’]")
_CLITIC = re.compile(r"['’](?:s|m|d|re|ve|ll)$|^\w+n['’]t$")
_IDEOGRAPH = re.compile(f"[{_HAN}]")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_STEMMERS = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}


def terms(text: str) -> list[str]:
    """Folded and stemmed content words, in order. Scripts without spaces give overlapping pairs."""
    found: list[str] = []
    for run, word in _WORD.findall(fold(text)):
        if word:
            found += _word_terms(word) if len(word) <= MAX_WORD_CHARS else _word_terms.__wrapped__(word)
        else:
            found += map("".join, pairwise(run))
            found += _IDEOGRAPH.findall(run) if len(run) > 1 else run
    if _CAPITAL_ALONE.search(text):
        found += [f"{word[-3:]}#{letter}" for word, letter in _LABELLED.findall(text)]
    return found


def fold(text: str) -> str:
    """Lower case, with no accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


@lru_cache(maxsize=20_000)
def _word_terms(word: str) -> tuple[str, ...]:
    parts = _JOINER.split(_CLITIC.sub("", word))
    stems = [_stem(part[:MAX_WORD_CHARS]) for part in parts if part and part not in STOP_WORDS]
    if len(parts) > 1:  # so that "ZX-41" matches "zx41", and beats "ZX-14 and AB-41"
        stems.append(_stem("".join(parts)[:MAX_WORD_CHARS]))
    return tuple(stems)


def _stem(word: str) -> str:
    if any(map(str.isdigit, word)):
        return word
    script = unicodedata.name(word[0], "").partition(" ")[0]
    stemmer = Stemmer.Stemmer(_STEMMERS.get(script, "english"), 0)  # one a call, as threads cannot share one
    return str(stemmer.stemWord(_BASE_FORMS.get(word, word)))
