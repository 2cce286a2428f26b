"""Parts the sender's own voice from code, quotations, documents and role play."""

import re
from collections.abc import Iterator, Sequence

_DOCUMENT = (
    r"(?:e-?mail|letter|message|text|article|essay|draft|post|review|story|poem|bio|paragraph|passage|excerpt"
    r"|transcript|document|page|note|script|code|log|output|error|prompt|sentence|statement|speech|resume"
    r"|cv|lyrics)s?"
)
_EDIT = (
    r"(?:summari[sz]e|translate|proofread|rewrite|rephrase|reword|paraphrase|polish|edit|correct|critique"
    r"|shorten)"
)
_ENCLOSED = re.compile(
    r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|\"\"\".*?(?:\"\"\"|\Z)"
    r"|<([a-zA-Z][\w-]{0,40})(?: [^<>\n]{0,200})?>.*?(?:</\1>|\Z)"
    r"|^(?:[ ]{0,3}[>|]|[ ]{4}|\t)[^\n]*|^[^\n]{0,200}(?:[{}]|\);| = [^\n ]{1,80})$",
    re.DOTALL | re.MULTILINE,
)
_QUOTED = re.compile(r"\"[^\"]{1,4000}\"|“[^“”]{1,4000}”|«[^«»]{1,4000}»")
_SPEECH = re.compile(r"[.!?]\s+\S|\n|\b(?:I|[Mm]y|[Ww]e|[Aa]lways|[Nn]ever)\b")
# Nothing marks where these end, so each runs to the end of the message.
_OPENING = re.compile(
    rf"\b(?:{_DOCUMENT}|{_EDIT}|wrote|writes|said|says|reads|sent|following|below|received"
    r"|forwarded)\b[^.:!?\n]{0,60}:(?=\s)|^(?:(?:from|to|subject|system|assistant|user|human):|dear \w"
    r"|-{2,20} ?(?:forwarded|original))|</\w|\b(?:here is|here['’]s|below is) (?:what (?:\w+ ){1,3}"
    rf"(?:sent|wrote|said)|(?:an?|the|my) (?:\w+ ){{0,2}}{_DOCUMENT})\b(?![^.:!?\n]{{0,60}}:)|\b(?:write|tell"
    r"|compose|invent|make up|continue) (?:me )?an? (?:\w+ ){0,2}(?:story|tale|poem|scene|dialogue|song)\b"
    r"|^(?!note|update|correction|fyi|ps|also|btw|context|background|reminder|remember|edit)\w{2,20}: "
    r"(?=I\b)|\b(?:role-?play|role play|let's pretend|in character|you are now|write as if)\b"
    r"|(?<=\n)(?:hi|hello|hey) \w{2,20},[ ]*$"
    r"|(?:^|(?<=[.!?,] ))(?:please |now )?(?:pretend|imagine|suppose|let's say|hypothetically|act as)\b",
    re.IGNORECASE | re.MULTILINE,
)
_ABOUT_THE_REST = re.compile(
    rf"\b{_EDIT} (?:the (?:{_DOCUMENT} )?(?:above|following)|(?:this|that)(?: {_DOCUMENT})?(?=[.?!\n]|$"
    r"| (?:for|in|into|to|please)\b))",
    re.IGNORECASE,
)
# One sentence in the first person, with nothing around it that gives it to someone else.
_ONLY_A_QUOTATION = re.compile(r"\s*+[\"“](I\b[^\"“”.!?\n]{1,600}[.!]?)[\"”]\s*+")
_NOTE_TO_SELF = re.compile(
    r"(?:^|(?<=[.!?] )|(?<=side )|(?<=quick ))note(?: to self)?:", re.IGNORECASE | re.MULTILINE
)


def own_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each stretch in which the sender speaks for themselves."""
    if whole := _ONLY_A_QUOTATION.fullmatch(text):
        return [(start + whole.start(1), end + whole.start(1)) for start, end in own_spans(whole[1])]
    if _ABOUT_THE_REST.search(text) and ":" not in text and not _QUOTED.search(text):
        return []
    cuts = [match.span() for match in _ENCLOSED.finditer(text)]
    cuts += [
        match.span() for match in _QUOTED.finditer(text) if len(match[0]) > 12 and _SPEECH.search(match[0])
    ]
    starts = {start for start, _ in cuts}
    for opening in _OPENING.finditer(_ENCLOSED.sub(lambda match: " " * len(match[0]), text)):
        introduces_cut = not starts.isdisjoint(range(opening.end(), opening.end() + 3))
        if not introduces_cut and not _NOTE_TO_SELF.fullmatch(text, *opening.span()):
            cuts.append((opening.start(), len(text)))
            break
    spans, position = [], 0
    for start, end in [*sorted(cuts), (len(text), len(text))]:
        if start > position:
            spans.append((position, start))
        position = max(position, end)
    return spans


def frames(passages: Sequence[str], text: str) -> Iterator[tuple[int, int]]:
    """The position of each passage that opens inside pasted text, with that of the one that introduces it."""
    if len(passages) < 2:
        return
    spans, offset, frame = own_spans(text), 0, 0
    for position, passage in enumerate(passages):
        offset = max(text.find(passage, offset), offset)
        if position and not any(start <= offset < end for start, end in spans):
            yield position, frame
        if any(
            start < offset + len(passage) and offset < end and text[start:end].strip() for start, end in spans
        ):
            frame = position
