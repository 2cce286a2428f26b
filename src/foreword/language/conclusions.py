"""Telling what an agent has found or decided from its talk of what it is about to do."""

import re

from foreword.language.wording import fold

_DECISIVE = re.compile(
    r"\b(?:root cause|caused by|(?:cause|culprit|fix|solution|bug|problem|issue) (?:is|was|lies)"
    r"|deci(?:ded|sion)|conclu\w+|ruled? out|turn(?:s|ed) out|(?:we|i) (?:will not|won't|chose)"
    r"|fixed (?:it )?by)\b|^\W*(?:findings?|result|to-?do|open|still open|blocked|summary|plan|remaining)\W*:"
)
_FINDING = re.compile(
    r"\b(?:because|due to|therefore|instead of|found|confirms|indicates?|suggests?|shows|means|reveals?|seems"
    r"|appears|looks like|unfortunately|cannot|can't|can be|unable|(?:could|do|does|did|is|are|was) ?n[o']t"
    r"|there (?:is|are) no|success\w*|fail(?:s|ed|ing)|pass(?:es|ed)|fixed|missing|eligible|should|not yet"
    r"|(?:still|we) need\w*|ha(?:s|ve) (?:now )?been \w+|i(?:'ve| have)? (?:add|chang|remov|edit|updat)ed)\b"
)
_SPECIFIC = re.compile(r"^(?![-*#]|\d+\. ).*(?:\d|`|[a-z][A-Z_]|\b[A-Z]{5}).*[.!。:]\W?$")  # in any language
_NARRATION = re.compile(
    r"(?:^\W*(?:(?:ok(?:ay)?|now|next|first|then|good|great|so)\W+)*|, )(?:let(?: me|'s| us)|i need to|thank"
    r"|(?:i|we)(?:'ll| will|'m going to)|(?:look|check|read|runn)ing (?:at|the)|if (?:you|there)"
    r"|you (?:want|would)|you're welcome|sure|have a|here (?:is|are)|i (?:can |apolog))"
    r"|\b(?:please|let me know|feel free)\b|[?？]\W*$"
)
_REASONED = re.compile(r"\b(?:because|since|instead of|proceed with \w+ing)\b.*[^?]$")


def conclusiveness(sentence: str) -> int | None:
    """2 for a cause, a decision or an open item, 1 for another finding, and None for narration."""
    words = fold(sentence)
    if _DECISIVE.search(words) and not re.search(r"\?$|^\W*(?:now,? )?let(?: me|'s) (?!not\b)", words):
        return 2
    if _NARRATION.search(words) and not _REASONED.search(words):
        return None
    return 1 if _FINDING.search(words) or _SPECIFIC.search(sentence) else 0
