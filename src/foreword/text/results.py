"""What is worth keeping of a tool's result when its text must go.

Prompts are rendered from these, so a change here changes the renderer's bytes.
"""

import re

from foreword.text.content import Block, spoken

IDENTIFIERS = 16
LINE_CHARS = 200
_LISTING_CHARS = 8_000  # a longer result is a file or a log, whose identifiers are not what was looked for
_HEAD, _TAIL = 300, 2_000  # where a result reports a failure

_ERROR = re.compile(
    r"""^[ \t]{0,3}(?:[\w.]*(?:Error|Exception)\b(?::|$)|(?i:error|fatal|panic)(?:\[\w+\])?[:!]|ERROR\b|FAIL
    |npm\ ERR!|E\ {3}|\{\s*"error"\s*:\s*["{]|\S+:\ (?:fatal\ )?error\b|-\ \w+\ \w+Error:).*""",
    re.MULTILINE | re.VERBOSE,
)
_IDENTIFIER = re.compile(
    r"""(?:[iI]d|ID|number|_no)"\s*:\s*"?([\w.@-]{3,80})  # a field that says it is one
    |"([A-Z]{5,12})"  # a code, which may happen to have no digit
    |(?<![\w./@-])(
        [\w./-]{0,120}/[\w.-]{1,80}\.[a-zA-Z]{1,5}  # a path
        |(?=[\w-]{0,80}\d)[A-Z0-9]{2,}(?:-[A-Z0-9]+)*(?<=[\w-]{5})
        |[a-zA-Z]+[_-][\w-]{0,80}\d{2}[\w-]{0,80}
        |[0-9a-f][0-9a-f-]{6,63}
    )(?![\w/@:-])""",
    re.VERBOSE | re.ASCII,
)


def result_text(result: Block) -> str:
    return "\n".join(text for _, text in spoken("tool", [result]))


def squeezed(text: str) -> str:
    """Passages keep all of a text but the white space between them."""
    return "".join(text.split())


def clipped(text: str, limit: int = LINE_CHARS) -> str:
    """On one line, and within `limit` characters."""
    words = " ".join(text[: 4 * limit].split())
    return words if len(words) <= limit else words[: limit - 1] + "…"


def failure(result: Block) -> str | None:
    """The line that says what went wrong, if anything did."""
    text = result_text(result)
    tail = max(len(text) - _TAIL, 0)
    starts = [match.start() for match in _ERROR.finditer(text, tail)]
    if not starts and (match := _ERROR.search(text, 0, _HEAD)):
        starts = [match.start()]
    if starts:  # the last, as a traceback ends with its cause
        return clipped(text[starts[-1] :].partition("\n")[0])
    if result.get("is_error") or result.get("status") == "failed":
        return clipped(text)
    return None


def identifiers(text: str) -> list[str]:
    """The first ids, codes and paths in a text: what a later call may need to name."""
    if len(text) > _LISTING_CHARS and not text.lstrip().startswith(("{", "[{", "[[", "[\n")):
        return []
    found = (
        match[match.lastindex or 0]
        for match in _IDENTIFIER.finditer(text, 0, _LISTING_CHARS)
        if match[1] or re.search("[a-zA-Z]", match[0])  # a bare number or a date names nothing
    )
    return list(dict.fromkeys(found))[:IDENTIFIERS]


def result_name(turn: int, position: int) -> str:
    """How a model names a result: by its turn, and by its place there if it is not the first."""
    return f"{turn}.{position}" if position else str(turn)
