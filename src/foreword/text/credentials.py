"""The secrets that no vendor's rule knows: passwords said in words, settings, card numbers, random keys.

Every repeat here is bounded or possessive, so the time is linear in the text.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]
MASK = "[secret]"

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,6}-*+"
    r"(?:\s*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info|Version|Comment):.*+))*+"
    r"(?:[\sA-Za-z0-9+/=]{0,60}+-----END [A-Z ]{0,40}+-*+)?"
)
_URL_PASSWORD = re.compile(r"""://[^\s/:@]{0,100}+:(?!\d{1,5}[/?#,])((?:(?!://)[^\s"']){1,200})@[\w\[]""")
_RUN = re.compile(r"(?<![\w+/-])(?:[\w+/-]{16,}+|eyJ[\w-]++)(?:\.[\w-]{6,}+)*+=*+", re.ASCII)
_PREFIXED = re.compile(
    r"(?<![A-Za-z0-9])(?:A[KS]IA[A-Z0-9]{16}\b|eyJ[\w-]{8,200}+\.[\w-]{8}"
    r"|(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|whsec_|AIza|fw_)"
    r"(?=[\w-]{16})[\w-]{0,40}?(?:[A-Za-z0-9]{16}|[a-z][A-Z0-9]|[0-9][A-Za-z]))"
)
_CASE_CHANGE = re.compile(r"[a-z][A-Z0-9]")
_PIECE = re.compile(r"[A-Z]?[a-z]++|[A-Z]++|[0-9]++")
_NUMBER = re.compile(
    r"[0-9](?<![\w.-].)(?:\d{12,18}+|\d{3}([ .-])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5})"
    r"|(?P<social>\d\d-\d\d-\d{4}))(?!\w|[.-]\d)",
    re.ASCII,
)
_ISSUED = re.compile(r"3[47]\d{13}|3[0689]\d{12}|(?:2[2-7]|35|[456]\d)\d{14}|(?:4\d|6[25])\d{17}")
_REFERENCE = re.compile(
    r"(?:order|invoice|tracking|ticket|booking|ref(?:erence)?|serial|imei|parcel|transaction|(?<![a-z])id)"
    r"(?:\W{1,3}(?:number|no|id|is|was)){0,2}\W{0,4}$"
)

# Labels are sought in lower case. A few plain words first, since most texts have none of them.
_HINT = re.compile(
    "pass|pw|pin|key|token|secret|code|cv[vc]|otp|combination|phrase|answer|cred|log|sign|auth|bearer|cookie"
    "| -[up]|identified|contrase|kennwort|wachtwoord|senha|пароль|密码|密碼|パスワード|暗証番号|비밀번호"
)
_LABEL = re.compile(
    r"(?:(?P<phrase>pass ?phrase|(?:seed|recovery|secret) phrase|security answer)"
    r"|(?P<word>pass(?:word|wd|code|wort)|(?<![a-z])(?:pwd?|senha)|(?<=_)pass|(?<![a-z])pass(?=\W?[:=])"
    r"|contraseña|kennwort|wachtwoord|mot de passe|пароль|密码|密碼|パスワード|暗証番号|비밀번호)"
    r"|(?<![a-z])(?P<code>pin|cv[vc]|otp|combination"
    r"|(?:security|access|door|gate|garage|alarm|lock|safe|entry|verification|recovery|backup|2fa) codes?"
    r"|code(?= (?:for|to) (?:the|my|our)))"
    r"|(?:api|access|secret|private|licen[cs]e|ssh|wi-?fi|account|signing|encryption|master|auth|app)"
    r"[ _-]?key"
    r"|(?<=my )key|(?P<setting>_key)|token|secret|credentials?|creds|login|cookie)"
    r"(?:[_-](?:key|base|value|prod|live|test|dev|\d))?(?![a-z_])"
)
_GIVEN = re.compile(
    r"""(?:["'*\]]{0,3}|(?: [\w.'@-]{1,30}){1,5}?)"""
    r"""(?:(?P<sign>[ \t]{0,20}(?:=>|:=|[:=：>]| - ))|\s?[是为は는]"""
    r"""|(?:['’]s|,? (?:it['’]s|is|are|was|to|as|will be|es|ist|lautet|est|é|è))(?![\w'’]))"""
    r"(?: (?:now|still|just|always|actually|set to|changed to|reset to)){0,2}:?(?:\*\* )?\s{0,9}"
)
_ABOUT = re.compile(r" (?:for|to|on|of|at|i|we|in|here|there|para|für|de|du) ")
_VALUE = re.compile(
    r"""(["'`“‘「]{1,2}+)(?P<quoted>[^\s"'`](?:[^\n"`”’」']|'\w){0,200}+)["'`”’」]"""
    r"""|["'`]{0,2}+(?P<bare>(?:(?!</|[;&]\w{1,30}(?: \w{1,9})?=|["'][,})]|です)[^\s，。]){3,2000}+)"""
)
_FUNCTION_WORDS = (
    "a|an|and|as|at|because|btw|but|by|can|for|from|i|if|in|is|it|my|no|not|now|of|ok|on|or|our|please|so|"
    "thanks|that|the|then|this|to|too|very|was|what|when|which|with|you|your"
)
_MORE_WORDS = re.compile(rf"(?: (?!(?:{_FUNCTION_WORDS})\b)[a-z]{{2,20}}+){{1,5}}+(?=[.,;!\n]|$)")
_REST_OF_SENTENCE = re.compile(r"(?:[^\n.!?;]|[.!?;](?=\S)){0,300}+")
_DESCRIPTION = re.compile(
    rf"(?:{_FUNCTION_WORDS}|weak|strong|wrong|long|short|(?:in)?secure|safe|(?:in)?correct|(?:in)?valid|empty|"
    "blank|same|different|set|sent|reset|fine|good|bad|easy|hard|old|new|one|optional|important|case|only|also|"
    "never|always|still|just|really|pretty|quite|gone|lost|known|hidden|broken|written|kept|something|here|"
    r"there|down|out|[Nn]one|null|NULL|nil|[Tt]rue|[Ff]alse|input|str|string|text|bytes|[a-z-]{3,}(?:ed|ing|ly|ive|able)|\w+n['’]t)"
)
_EXPRESSION = re.compile(  # a placeholder, a path, or code that fetches the secret
    r"\$\{|\$\(|\$[A-Z_]+$|\{\{|%\(|\{[\w.]+\}|<[a-z]+$|<.*>$|[*x•.]+$|[~.]?/[a-z]+/|https?://|(?:\w+\.)?[A-Za-z_.]+[(\[](?:$|[\"'a-z_)])"
    r"|(?:self|this|os|process|req|request|config|settings|args|user|env)\.[A-Za-z_.]+$"
    r"|(?i:[a-z_]*(?:_password|_token|_key|_secret)|password|token|secret)$"
)
_DIGITS = re.compile(r"[^\d.!?\n]{0,40}+(\d(?:[ -]?\d){2,11}+)")
_MIXED = re.compile(r"(?=.*[^\W\d])(?=.*[\d!@#$%^&*]).{6}")
_SECOND = re.compile(r" ?(?:/|and|with) (\S{4,200}+)")
_IN_CONTEXT = re.compile(
    r"""bearer ([\w.~+/=-]{16,}+)|authorization\W{1,5}(?:basic|token) ([\w.~+/=-]{8,}+)"""
    r"""| (?:-u|--user) ?["']?[\w.@-]{1,60}+:(?!\d++\b)([^\s"']{3,200}+)"""
    r"""|(?:sshpass -p ?|mysql\w{0,5} [^\n]{0,80}?(?<= )-p|--password |identified by (?='))"""
    r"""["']?([^\s"']{3,200}+)"""
)
_SIGNING_IN = re.compile(
    r"(?:log|sign)(?:s|ged|ed|ging|ing)?[ -]?(?:in|on)(?:to)?"
    r"(?P<who>(?: [\w.@'-]{1,40}){0,6}?) (?:with|using) "
)
_NAMED_AFTER = re.compile(r" (?:as|is|for) (?:my|the|our) (?:\w{1,20} )?(?:password|passcode|pw|pin)\b")


def find_credentials(text: str) -> Iterator[Span]:
    yield from (match.span() for match in _PRIVATE_KEY.finditer(text))
    yield from (match.span(1) for match in _URL_PASSWORD.finditer(text) if not _EXPRESSION.match(match[1]))
    for run in _RUN.finditer(text):
        if prefixed := _PREFIXED.search(run[0]):
            yield run.start() + prefixed.start(), run.end()
        elif _looks_random(run[0]) and not text.endswith((".", ":/", "h1:"), 0, run.start()):
            yield run.span()
    for number in _NUMBER.finditer(text):
        before = text[max(number.start() - 40, 0) : number.start()].lower()
        if not _REFERENCE.search(before) and (number["social"] or _is_card(number[0], before)):
            yield number.span()
    lower = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    if _HINT.search(lower):
        yield from _labelled(text, lower)
        yield from _unlabelled(text, lower)


def _looks_random(run: str) -> bool:
    """Both cases in short pieces. Hashes, UUIDs and order numbers have one case, and names have words."""
    return (
        len(run) >= 32
        and not run.startswith(("sha", "0x", "/"))
        and len(_CASE_CHANGE.findall(run)) >= len(run) / 9
        and re.search("[G-Z][a-z0-9]", run) is not None
        and len(_PIECE.findall(run)) >= len(run) / 2.6
    )


def _is_card(number: str, before: str) -> bool:
    bare = re.sub(r"\D", "", number)
    digits = [int(digit) for digit in reversed(bare)]
    luhn = (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
    return "card" in before or (luhn and _ISSUED.fullmatch(bare) is not None)


def _labelled(text: str, lower: str) -> Iterator[Span]:
    end = 0
    for label in _LABEL.finditer(lower):
        if label.start() >= end and not text.startswith(MASK, max(label.start() - 1, 0)):
            span, end = _value_of(label, text, lower)
            if span:
                yield span


def _value_of(label: re.Match[str], text: str, lower: str) -> tuple[Span | None, int]:
    """The secret that a label gives, if any, and how far the text is dealt with."""
    after = label.end()
    given = _GIVEN.match(lower, after)
    # "The password for the portal is X" gives one, and "the password policy is strict" does not.
    if given and not (_ABOUT.match(lower, after) or _is_direct(given)):
        given = None
    if label["code"]:  # these words have other senses ("pin the post"), so digits must be their value
        named = given or re.match(r"( number| code)?( is)?\W+\d", lower[after : after + 20])
        digits = _DIGITS.match(text, after) if named else None
        return (digits.span(1), digits.end()) if digits else (None, after)
    if not given and not text.startswith(" ", after):
        return None, after
    if not (value := _VALUE.match(text, given.end() if given else after + 1)):
        return None, after
    start, end = _trimmed(value)
    word, signed = text[start:end], bool(given and given["sign"])
    if word.startswith(MASK[:-1]) or _EXPRESSION.match(word) or len(word) < 3:
        return None, after + len(word) // 2
    mixed = bool(_MIXED.match(word.rstrip("!*")))
    is_setting = signed and label.string[after] == "=" and text[label.start() : after].isupper()
    if not given or ("\n" in given[0] and len(word) < 8):
        secret = mixed and (bool(label["word"]) or len(word) >= 16) and label[0] not in ("login", "cookie")
    elif label["word"] or label["phrase"]:
        secret = bool(value["quoted"]) or is_setting or not _DESCRIPTION.fullmatch(word)
        more = _REST_OF_SENTENCE if label["phrase"] else _MORE_WORDS
        if not value["quoted"] and (label["phrase"] or word.isalpha()) and (rest := more.match(text, end)):
            end = rest.end()
            secret = secret or rest[0].count(" ") >= (10 if label["phrase"] else 3)  # too many for a remark
    elif label["setting"]:
        secret = is_setting and mixed
    elif label[0].startswith(("login", "cred")) and (second := _SECOND.match(text, end)):
        (start, end), secret = _without_punctuation(text, *second.span(1)), bool(_MIXED.match(second[1]))
    else:
        is_address = re.fullmatch(r"[\w.+-]+@[\w-]+\.[a-z.]+", word) is not None
        plain = word.isdigit() or _DESCRIPTION.fullmatch(word.lower())
        secret = not is_address and (
            mixed or (len(word) >= 16 and word.isascii()) or (is_setting and not plain)
        )
    return ((start, end), end) if secret else (None, after + len(word) // 2)


def _is_direct(given: re.Match[str]) -> bool:
    """Whether no other word stands between the label and its verb or sign."""
    return re.match(r" (?!(?:is|are|was|to|as|will|it['’]s|es|ist|lautet|est|é|è)\b)\w", given[0]) is None


def _unlabelled(text: str, lower: str) -> Iterator[Span]:
    for match in _IN_CONTEXT.finditer(lower):
        start, end = _without_punctuation(text, *match.span(match.lastindex or 0))
        if not _EXPRESSION.match(text[start:end]) and not _DESCRIPTION.fullmatch(text[start:end]):
            yield start, end
    for match in _SIGNING_IN.finditer(lower):
        if value := _VALUE.match(text, match.end(), match.end() + 200):
            start, end = _trimmed(value)
            word = text[start:end]
            if (second := _SECOND.match(text, end)) and _MIXED.match(second[1]):
                yield _without_punctuation(text, *second.span(1))
            elif re.search(r"@[\w-]+\.[a-z]|^(?i:oauth|auth0|1password|password|pw)", word):
                continue
            elif _MIXED.match(word) or (
                " as " in match["who"]
                and (word.islower() or word.isdigit())
                and not _DESCRIPTION.fullmatch(word)
                and word not in ("sudo", "ssh", "keys", "his", "her", "their")
            ):
                yield start, end
    for match in _NAMED_AFTER.finditer(lower):
        before = text[max(match.start() - 100, 0) : match.start()].rpartition(" ")[2]
        if re.search(r"[\d!@#$%^&*]|[\"'`]$", before) and MASK not in before:
            yield match.start() - len(before), match.start()


def _trimmed(value: re.Match[str]) -> Span:
    return (
        value.span("quoted") if value["quoted"] else _without_punctuation(value.string, *value.span("bare"))
    )


def _without_punctuation(text: str, start: int, end: int) -> Span:
    return start, start + len(text[start:end].rstrip(".,;:?)\"'`"))
