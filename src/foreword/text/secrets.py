"""Recognises credentials, so that none is lifted into a fact, a profile or a summary."""

import re

_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY"
    r"|(?<![\w-])(?:[spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|whsec_|AIza)[\w-]{16}"
    r"|\bA[KS]IA[A-Z0-9]{16}\b"
    r"|(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8}"
    r"|://[^\s/:@]{0,100}:[^\s/@]{1,200}@"
    r"|[\d!@#$%^&*]\S{0,30} (?:as|is|for) (?:my|the|our) (?:\w{1,20} )?(?:password|passcode|PIN)\b"
    r"|\bBearer [\w.~+/-]{16}"
    r"|\b\d{3}-\d\d-\d{4}\b"
)
_LABEL = re.compile(
    r"(?<![a-z])(?:(?P<word>pass(?:word|wd|phrase|code)|pwd|(?:seed|recovery) phrase|security answer)"
    r"|(?P<code>pin|cv[vc]|otp|combination"
    r"|(?:security|access|door|gate|alarm|lock|safe|entry|verification|recovery|backup|2fa) codes?"
    r"|code(?= (?:for|to) (?:the|my|our)))"
    r"|(?:api|access|secret|private|licen[cs]e|ssh|wi-?fi)[ _-]?key|token|secret|credentials?|login)"
    r"(?![a-z])",
    re.IGNORECASE,
)
_GIVEN = re.compile(
    r"""(?:["']?| (?:for|to|on|of|at)(?: [\w.'-]{1,30}){1,4}?)"""
    r"""(?:\s{0,3}[:=]|'s| is| was| to| as)(?: now| still| just| set to)?:?\s{0,3}(\S{3,})""",
    re.IGNORECASE,
)
_DESCRIPTION = re.compile(
    r"(?:not|too|very|the|for|that|being|in|on|weak|strong|wrong|long|short|secure|safe|my"
    r"|[a-z]+(?:ed|ing))\W*$"
)
_CODE = re.compile(r"[^\d.!?\n]{0,40}\d(?:[ -]?\d){2}")
_MIXED = re.compile(r"(?=.*[A-Za-z])(?=.*[\d!@#$%^&*]).{6}")
_LONG_RUN = re.compile(r"[A-Za-z0-9+]{32,}")
_CARD = re.compile(r"(?<![\d.])[2-6](?:[ -]?\d){12,18}(?!\d)")


def has_secret(text: str) -> bool:
    """Whether the text holds a key, token, password, PIN, card number or private key."""
    return (
        _SHAPES.search(text) is not None
        or any(_gives_value(label, text[label.end() : label.end() + 160]) for label in _LABEL.finditer(text))
        or any(_looks_random(run) for run in _LONG_RUN.findall(text))
        or any(_passes_luhn(number) for number in _CARD.findall(text))
    )


def _gives_value(label: re.Match[str], after: str) -> bool:
    if label["code"]:
        # These words have other senses ("pin the post"), so the digits must be given as their value.
        return bool(
            _CODE.match(after) and (_GIVEN.match(after) or re.match(r"( number| code)?( is)?\W+\d", after))
        )
    if given := _GIVEN.match(after):
        if label["word"]:
            return not _DESCRIPTION.match(given[1])
        return bool(_MIXED.match(given[1])) or len(given[1]) >= 16
    return after.startswith(" ") and any(_MIXED.match(word.rstrip("!")) for word in after.split()[:1])


def _looks_random(run: str) -> bool:
    return sum(map(str.isdigit, run)) >= 3 and sum(map(str.isalpha, run)) >= 6


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
