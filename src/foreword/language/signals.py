"""The words that earn a sentence its place in a summary, in languages other than English."""

import re

from foreword.text.languages import SMALL_WORDS
from foreword.text.terms import fold, terms

# A weight, then Spanish, German and French without accents, then Chinese and Japanese.
_CUES = [
    (
        2.0,  # a decision
        r"decid\w+|acord(?:ado|amos)|eleg\w+|confirm\w+|reserv\w+|aprob\w+|cambi\w+|mud(?:e|ado|amos)"
        r"|entschied\w+|entscheid\w+|beschlo\w+|vereinbart|gewahlt|bestatigt|gebucht|gewechselt|umgezogen"
        r"|chois\w+|convenu|approuve\w*|change\w*|demenage\w*",
        "决定|決定|同意|选了|选择|選擇|确认|確認|订了|订好|预订|改成|改到|换成|搬|決め|決まり|にしま|にした|予約|変更|引っ越",
    ),
    (
        2.0,  # a refusal or a rule
        r"nunca|jamas|siempre|no (?:quiero|puedo|podemos|debe\w*)|rechaz\w+|cancel\w+|al+erg\w+|prohib\w+"
        r"|nie|niemals|immer|kein\w*|muss|mussen|darf|abgelehnt|abgesagt|storniert|\w+allergie"
        r"|jamais|toujours|refus\w+|annul\w+|(?:veux|peux) pas|doi[st]|interdit\w*",
        "不要|不能|不想|不可以|从不|绝不|千万|必须|必須|一定要|拒绝|取消|过敏|過敏|絶対|必ず|できな|できませ|ないで|断り|禁止"
        "|キャンセル|アレルギー",
    ),
    (
        2.0,  # an open item
        r"pendiente\w*|recuerda\w*|plazo|fecha limite|todavia|aun no|falta\w*|ten(?:go|emos) que"
        r"|erinner\w+|\w*frist|noch nicht|noch offen|steht noch|warte\w*|erledigen|fallig"
        r"|rappel\w*|echeance|date limite|pas encore|en attente|reste a",
        "提醒|还没|還沒|还要|还需|待办|截止|期限|别忘|締め?切|まだ|忘れず|なければ|なきゃ|リマインド",
    ),
    (
        1.0,  # a request
        r"ayuda\w*|por favor|puedes|podrias|necesit\w+|quiero|prefiero"
        r"|hilf\w*|bitte|kannst|konntest|brauche\w*|mochte\w*|lieber"
        r"|aide\w*|plait|peux-tu|pouvez|besoin|veux|voudrais|prefere",
        "帮|幫|请|請|需要|想要|希望|ください|お願い|ほしい|欲しい|したい|必要",
    ),
    (
        0.5,
        r"yo|me|mis?|nuestr\w+|ich|mein\w*|mir|mich|wir|unser\w*|je|j|mon|ma|mes|nous|notre",
        "我|私|僕|俺",
    ),
]
_SIGNALS = [(weight, re.compile(rf"\b(?:{spaced})\b|{unspaced}")) for weight, spaced, unspaced in _CUES]
_SMALL = frozenset(terms(" ".join(word for words in SMALL_WORDS.values() for word in words)))
_GRAMMAR = re.compile("[\u3041-\u309f的了是我你们这那很也吧呢啊吗好谢]")
_UNSPACED = re.compile("[\u3040-\u9fff]")


def foreign_signals(text: str) -> float:
    words = fold(text)
    return sum(weight for weight, signal in _SIGNALS if signal.search(words))


def telling_words(text: str) -> float:
    """About how many. A word of Chinese or Japanese gives a term for each character and for each pair."""
    found = set(terms(_GRAMMAR.sub(" ", text))) - _SMALL
    return sum(1 / 3 if _UNSPACED.match(term) else 1 for term in found)
