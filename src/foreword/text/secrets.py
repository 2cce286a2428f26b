"""Masking secrets span by span, so that the rest of a text stays findable."""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from foreword.text.credentials import MASK, Span, find_credentials

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

# Libraries and tenants' patterns see a window at a time, which keeps their worst case linear.
WINDOW, OVERLAP = 8_000, 1_000
MAX_MATCHES = 200  # of one pattern in one window. Past that, the rest of the window is masked.
MAX_PROGRAM = 1_000  # RE2 instructions
MAX_ECHOED = 40  # secrets whose repeats are looked for
ECHO_CHARS = range(4, 200)

_KEY_LIKE = re.compile(r"(?<![\w+/=-])(?=[\w+/=-]{16})[A-Za-z_+/=-]*+[0-9]", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_loading = threading.Lock()


@dataclass(frozen=True, slots=True)
class Masking:
    """What one tenant counts as secret."""

    enabled: bool = True
    patterns: tuple[str, ...] = ()

    def mask(self, text: str) -> str:
        return masked(text, self.spans(text))

    def spans(self, text: str) -> list[Span]:
        """In order, and apart from each other. A text that is already masked has none."""
        if not self.enabled:
            return []
        # A tool call's arguments are JSON. The stand-ins for its escapes keep every position.
        plain = text.replace("\\n", " \n").replace("\\t", "  ").replace('\\"', '""')
        found = [*find_credentials(plain), *_vendors_keys(plain)]
        for pattern in self.patterns:
            found += _matches(compile_pattern(pattern), text)
        spans = merged(span for span in found if not _within_mask(text, span))
        return merged(spans + echoes(text, {text[start:end] for start, end in spans[:MAX_ECHOED]}))

    def original(self, words: str, text: str) -> str:
        """The part of `text` that reads as `words` once it is masked, or else the words themselves."""
        spans = self.spans(text) if MASK in words else []
        if not spans or (start := masked(text, spans).find(words)) < 0:
            return words
        return text[_unmasked_position(start, spans) : _unmasked_position(start + len(words), spans)]


def has_secret(text: str) -> bool:
    """Whether the text holds an unmasked key, token, password, PIN or card number."""
    return bool(Masking().spans(text))


def masked(text: str, spans: Sequence[Span]) -> str:
    starts, ends = [0, *(end for _, end in spans)], [*(start for start, _ in spans), len(text)]
    return MASK.join(text[start:end] for start, end in zip(starts, ends, strict=True))


def merged(spans: Iterable[Span]) -> list[Span]:
    apart: list[Span] = []
    for start, end in sorted(spans):
        if apart and start <= apart[-1][1]:
            apart[-1] = apart[-1][0], max(end, apart[-1][1])
        else:
            apart.append((start, end))
    return apart


def echoes(text: str, secrets: Iterable[str]) -> list[Span]:
    """Where known secrets are repeated. A password in a reply has no label to be found by."""
    return merged(
        match.span()
        for secret in secrets
        if len(secret) in ECHO_CHARS and secret in text
        for match in re.finditer(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", text)
        if not _within_mask(text, match.span())
    )


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Any:
    """With RE2, which never backtracks."""
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        compiled = re2.compile(pattern, options)
    except re2.error:
        raise ValueError("is not an RE2 pattern, which has no lookaround or backreference") from None
    if compiled.programsize > MAX_PROGRAM:
        raise ValueError("is too complex: use smaller repeats or character classes")
    if compiled.search(""):
        raise ValueError("must not match an empty text")
    return compiled


def load_scanner() -> "Scanner":
    """Kingfisher compiles its rules once on each machine, which takes seconds, and then caches them."""
    with _loading:
        return _scanner()


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)


def _windows(text: str) -> Iterator[tuple[int, str]]:
    return ((start, text[start : start + WINDOW + OVERLAP]) for start in range(0, len(text), WINDOW))


def _vendors_keys(text: str) -> Iterator[Span]:
    for offset, window in _windows(text):
        if not _KEY_LIKE.search(window):
            continue
        # One byte a character, so that the scanner's offsets are ours.
        for finding in load_scanner().scan(window.encode("ascii", "replace").replace(b"\0", b" ")):
            # Some rules take any UUID near a vendor's name. One that is called a key is found by its label.
            if finding.visible and MASK not in finding.secret and not _UUID.fullmatch(finding.secret):
                yield offset + finding.location["start_offset"], offset + finding.location["end_offset"]


def _matches(pattern: Any, text: str) -> Iterator[Span]:
    for offset, window in _windows(text):
        spans = [match.span() for match in islice(pattern.finditer(window), MAX_MATCHES)]
        if len(spans) == MAX_MATCHES:
            spans.append((spans[-1][1], len(window)))
        yield from ((offset + start, offset + end) for start, end in spans if start < end)


def _within_mask(text: str, span: Span) -> bool:
    return MASK in text[max(span[1] - len(MASK), 0) : span[0] + len(MASK)]


def _unmasked_position(position: int, spans: Sequence[Span]) -> int:
    for start, end in spans:
        if start >= position:
            break
        position += end - start - len(MASK)
    return position
