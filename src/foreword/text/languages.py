"""Tell English from other languages by a text's script and its small words."""

import re
from collections.abc import Iterable

from foreword.text.terms import fold

JUDGED_CHARS = 400
SAMPLE = 500  # texts are enough to tell a store's language
MIN_FOREIGN = 3
FOREIGN_SHARE = 0.15

# Without accents, and without any word that English has too.
_SMALL_WORDS = {
    "en": """the and of to is are that this it you my with for have has had what when where who how not but
        they she from be been would can could did does your our i'm it's don't""",
    "es": """el los las un una unos y que de del en es esta estoy por para se lo le mi mis tu yo muy pero como
        mas ya si eso esto tengo todo cuando donde bueno bien vale gracias muchas hola claro perfecto""",
    "de": """der das den dem ein eine einen und ist sind nicht ich du wir sie es mit von zu auf fur im mein
        meine mir mich habe auch aber wie wo bei dass noch sehr ja schon gut danke vielen dank hallo alles""",
    "fr": """le les un une des du de et est sont pas je j tu nous vous il elle que qui qu dans pour avec sur
        ce cette mon mes en ai suis mais tres bien oui tout ca merci beaucoup bonjour parfait""",
    # Portuguese, Italian and Dutch, enough to know that they are not English.
    "other": "nao uma com eu voce meu minha che di sono ho della questo mio het een ik niet mijn zijn voor",
}
SMALL_WORDS = {language: frozenset(words.split()) for language, words in _SMALL_WORDS.items()}

_WORD = re.compile(r"[a-z]+(?:'[mst]\b)?")
_LAST_LATIN = "\u036f"


def language_of(text: str) -> str | None:
    """One of "en", "es", "de", "fr" or "other". None if nothing tells, as with a name, a number or code."""
    text = text[:JUDGED_CHARS]
    folded = fold(text)
    words = _WORD.findall(folded)
    counts = {language: sum(word in small for word in words) for language, small in SMALL_WORDS.items()}
    if not text.isascii():
        if sum(letter > _LAST_LATIN and letter.isalpha() for letter in folded) > 2 * len(words):
            return "other"
        counts["other"] += sum(not letter.isascii() and letter.islower() for letter in text) // 2
    likeliest = max(counts, key=lambda language: counts[language])
    return likeliest if counts[likeliest] else None


def multilingual_advice(texts: Iterable[str]) -> str | None:
    """What to tell the operator of a store with an English model, if these texts want another."""
    judged = [language for text in texts if (language := language_of(text))]
    foreign = sum(language != "en" for language in judged)
    if foreign < max(min(MIN_FOREIGN, len(judged)), FOREIGN_SHARE * len(judged), 1):
        return None
    return (
        f"about {foreign / len(judged):.0%} of the users' text is not in English, and the embedding model "
        "reads only English: run `foreword reindex --model multilingual`, then restart the service"
    )
