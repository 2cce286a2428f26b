"""Reading Markdown, text, HTML and PDF into sections, and cutting those into passages."""

import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from foreword.contracts.documents import MAX_DOCUMENT_CHARS, DocumentFormat
from foreword.errors import Invalid, TooLarge
from foreword.text.passages import PASSAGE_CHARS, split_passages
from foreword.text.pdf import pdf_pages

MAX_HEADING_CHARS = 120
ENOUGH_CHARS = 250  # for a passage to stand alone
NOT_TEXT = "the file is not Markdown, text, HTML or PDF: if it is text, save it as UTF-8"

_FRONT_MATTER = re.compile(r"\A\s*---\n(\w[\w-]*:.*?)\n---$", re.DOTALL | re.MULTILINE)
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_UNSEEN = {"head", "script", "style", "template", "noscript", "nav", "svg", "iframe"}
_LEVELS = {f"h{level}": level for level in range(1, 7)}
_PARAGRAPHS = {"p", "div", "section", "article", "blockquote", "pre", "table", "ul", "ol", "dl", "details"}
_PARAGRAPHS |= {"header", "footer", "main", "aside", "figure", "address", "form", "hr"}
_LINES = {"br", "li", "tr", "dt", "dd", "summary", "caption", "figcaption"}


class Section(NamedTuple):
    title: str | None  # its headings, outermost first, or its page
    text: str


class _Heading(NamedTuple):
    level: int
    text: str


def read_document(content: str | bytes, format: DocumentFormat) -> list[Section]:
    """A PDF's page with no text is a section too, so that the caller can tell of it."""
    if isinstance(content, bytes) and (format == "pdf" or content.startswith(b"%PDF-")):
        pages = pdf_pages(content, MAX_DOCUMENT_CHARS)
        return [Section(f"page {n}", _tidy(text).replace("\0", " ")) for n, text in enumerate(pages, 1)]
    text = _tidy(content if isinstance(content, str) else _decoded(content, is_html=format == "html"))
    if "\0" in text:
        raise Invalid(NOT_TEXT)
    if len(text) > MAX_DOCUMENT_CHARS:
        raise TooLarge(f"the document is longer than {MAX_DOCUMENT_CHARS:,} characters: split it")
    # A text under a PDF's name is what the caller got out of that file.
    parts = _markdown(text) if format == "markdown" else _html(text) if format == "html" else [text]
    if not (sections := list(_sections(parts))):
        raise Invalid("the document has no text")
    return sections


def split_section(text: str) -> Iterator[str]:
    """Whole paragraphs where possible. Their own words say where a passage ends, so an edit moves few."""
    held = ""
    for paragraph in filter(None, map(str.strip, text.split("\n\n"))):
        if len(held) >= ENOUGH_CHARS and len(held) + len(paragraph) > PASSAGE_CHARS:
            yield held
            held = ""
        held = f"{held}\n\n{paragraph}" if held else paragraph
        ends = len(paragraph) >= ENOUGH_CHARS or zlib.crc32(paragraph.encode()) % 2
        if ends and len(held) >= ENOUGH_CHARS:
            yield from split_passages(held)
            held = ""
    if held:
        yield held


def _decoded(data: bytes, is_html: bool) -> str:
    from bs4.dammit import EncodingDetector  # slow to load, and seldom needed

    data, marked = EncodingDetector.strip_byte_order_mark(data)
    declared = EncodingDetector.find_declared_encoding(data, is_html)
    for encoding in filter(None, (marked, "utf-8", declared, "windows-1252")):
        with suppress(ValueError, LookupError):  # strictly, since a guess would find text in any bytes
            return data.decode(encoding)
    raise Invalid(NOT_TEXT)


def _tidy(text: str) -> str:
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text.removeprefix("\ufeff"))
    text = _COLOUR_CODE.sub("", text).replace("\xa0", " ")
    return "\n".join(line.rstrip() for line in unicodedata.normalize("NFC", text).splitlines())


def _sections(parts: Iterable[_Heading | str]) -> Iterator[Section]:
    """A heading with nothing under it is its own text, so that no words are lost."""
    path: list[_Heading] = []
    body: list[str] = []
    for part in (*parts, _Heading(0, "")):
        if isinstance(part, str):
            body.append(part)
            continue
        text = _tidy("".join(body)).strip()
        if path and ((not text and part.level <= path[-1].level) or len(path[-1].text) > MAX_HEADING_CHARS):
            text = f"{path[-1].text}\n\n{text}".strip()
        if text:
            yield Section(" / ".join(h.text[:MAX_HEADING_CHARS] for h in path if h.text) or None, text)
        path = [*(h for h in path if h.level < part.level), _Heading(part.level, " ".join(part.text.split()))]
        body = []


def _markdown(text: str) -> Iterator[_Heading | str]:
    from markdown_it import MarkdownIt

    if front := _FRONT_MATTER.match(text):  # its closing rule would make a heading of it
        yield f"{front[1]}\n\n"
        text = text[front.end() :]
    lines, start = text.split("\n"), 0
    tokens = MarkdownIt("commonmark").enable("table").disable("inline").parse(text)
    for position, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            yield "\n".join(lines[start : token.map[0]])
            yield _Heading(_LEVELS[token.tag], tokens[position + 1].content)
            start = token.map[1]
    yield "\n".join(lines[start:])


def _html(text: str) -> Iterator[_Heading | str]:
    """What a reader sees. A stack does the walk, as pages may nest deeper than Python's calls can."""
    from bs4 import BeautifulSoup
    from bs4.element import NavigableString, PageElement, Tag

    def is_seen(node: PageElement) -> bool:
        if isinstance(node, Tag):
            return not (node.name in _UNSEEN or node.has_attr("hidden"))
        return bool(node.get_text(strip=True))

    waiting: list[PageElement | str] = [BeautifulSoup(text, "lxml")]
    is_line_start = True
    while waiting:
        node = waiting.pop()
        if isinstance(node, Tag):
            if not is_seen(node):
                continue
            if node.name in _LEVELS:
                yield _Heading(_LEVELS[node.name], node.get_text())
                is_line_start = True
            elif node.name == "pre":
                waiting.append(f"\n\n{node.get_text()}\n\n")
            elif node.name in ("td", "th"):
                # Editors wrap a cell's words in a paragraph, which must not break the row.
                while len(inner := [part for part in node.contents if is_seen(part)]) == 1:
                    if not (isinstance(inner[0], Tag) and inner[0].name in ("p", "div")):
                        break
                    node = inner[0]
                waiting += [*reversed(node.contents), " | "]
            elif node.name in _PARAGRAPHS:
                waiting += ["\n\n", *reversed(node.contents), "\n\n"]
            else:
                waiting += [*reversed(node.contents), "\n" if node.name in _LINES else ""]
        elif type(node) in (str, NavigableString):  # comments and the like are subclasses
            words = re.sub(r"\s+", " ", node) if isinstance(node, NavigableString) else str(node)
            if words := words.lstrip(" ") if is_line_start else words:
                yield words
                is_line_start = words.endswith("\n")
