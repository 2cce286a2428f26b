"""Tells standing instructions, preferences and profile from plain facts."""

import re
from typing import Literal

from foreword.language.wording import ADVERBS, DISLIKE, KIN, LIKE, PLATFORM, TRADE, core

Form = Literal["fact", "profile", "preference", "instruction"]

_STANDING = (
    r"(?:from now on|from here on|going forward|in future|henceforth|at all times|any ?more"
    r"|ever again|(?:every time|each time|whenever|when) (?:i (?:ask|say|mention|send)|you "
    r"(?:answer|reply|respond|write|give|list|show))|in (?:all|every) (?:your )?(?:answer|repl|respons)\w+)"
)
_ORDER = (
    r"(?:use|give|show|write|answer|reply|respond|include|add|keep|make|be|provide|format|explain|quote|list"
    r"|put|cite|speak|talk|avoid|skip|ask|tell|remind|suggest|recommend|mention|send|start|end|sign|call"
    r"|address|refer|round|convert|check|confirm|leave|stick|default|assume|treat|spell|book|schedule|warn"
    r"|flag|stop|don't|do not|no)\b"
)
_ADDRESS = (
    r"(?:(?:can|could|would|will) you |i(?:'d like| would like| want| need| prefer) (?:that )?you (?:to )?"
    r"|you (?:should|must|can) |(?:make sure|be sure|remember) (?:to|you) )?(?:please |just |only )?"
)
_STYLE = r"(?:bullet points|bullets|emojis?|markdown|jargon|slang|spelling|units|disclaimers|em dashes)"
_INSTRUCTION = re.compile(
    # "Always quote prices in euros", but not "Always happy to help".
    rf"{_ADDRESS}(?:(?:always|never|(?:don't|do not) ever) (?!(?:mind|saw|knew|felt|look|been|had|have|heard"
    r"|seen|thought|again|an?|the|in|on|so|good|nice|great|happy|glad|\w+[^e]ed|\w{3,}ing|\w+[^su]s)\b)\w"
    # An order with words that make it stand, before it or after.
    rf"|(?:{_STANDING}|by default|in the future)\b(?:[^,]{{0,120}},|[^,]{{0,60}}?) {_ADDRESS}(?:always "
    rf"|never )?(?<!\bi )(?<!you )(?<!to ){_ORDER}|(?:if|when|whenever|for|in) [^,]{{0,120}}, {_ADDRESS}"
    rf"(?:always|never) |{_ORDER}(?! me (?:some|how|what|why))(?:(?!\bhow\b).){{0,200}}\b{_STANDING}\b"
    # Orders about manner, which stand without saying so.
    r"|(?:don't |do not |stop )?(?:sign(?:ing)? off|address(?:ing)? me|refer(?:ring)? to me"
    r"|call(?:ing)? me (?!(?:at|on|an?|back|when|if|later|tomorrow|in|after|before|crazy)\b))|(?:keep|make) "
    r"(?:all )?(?:your )?(?:answers|replies|responses)\b|stop (?:using|adding|saying|suggesting|apologi)"
    rf"|(?:don't |do not )?(?:use|add|include|avoid) (?:[\w-]+ )?{_STYLE}\W*$"
    r"|(?:don't|do not) .{1,200}, ever\W*$|i(?:'d like| want) .{1,200}(?:from now on|going forward)"
    r"|(?:go|switch) back to (?:reply|answer|respond)ing in\b"
    r"|(?:reply|respond|speak|talk) (?:to me |only )+in\b)"
)
_DIET = r"(?:vegan|vegetarian|pescatarian|teetotal\w*|coeliac|celiac|kosher|halal|(?:gluten|dairy)[- ]free)"
_FEELING = (
    r"(?:preference|objection|aversion|dislike|distaste|disdain|phobia|fear of|allerg(?:y|ies)"
    r"|bias against"
    r"|intolerance|sensitivity|passion for|fondness|soft spot|(?:no|little|zero|strong|keen) interest"
    r"|(?:dietary|diet) \w+)"
)
_PREFERENCE = re.compile(
    # Tastes.
    rf"(?<!what )(?<!why )(?<!one )\b(?:i|we) {ADVERBS}(?:(?:(?:{LIKE}(?! (?:all )?the (?!\w+(?: of|\W*$)))"
    rf"|{DISLIKE})(?! the way| that| how| to\W*$| to (?:ask|say|bother|admit))|avoid|refuse|value"
    r"|prioriti[sz]e|tend to|gravitate|insist on|object to|steer clear|stay away|stick to|opt for"
    r"|thrive|swear by|try to avoid|must avoid|(?:need|have) to avoid|(?:learn|work|study|focus|sleep) "
    r"(?:best|better)|get (?:\w+ )?(?:bored|\w*sick|anxious|overwhelmed|uncomfortable)|believe in"
    r"|(?:can|will) only \w+|(?:can't|cannot) handle(?! th| it))\b"
    # Habits, in the present tense.
    r"|(?:always|never|only|usually|rarely|seldom|normally|typically|generally|exclusively|strictly) "
    r"(?!(?:\w+[^e]ed|have (?:\d|an?|one|two|three|five|ten)|forget|look|had|was|were|got|did|said|thought"
    r"|knew|saw|met|went|made|took|just|\d+)\b)\w"
    # Constraints.
    rf"|(?:don't|do not|won't|will not|can't|cannot|no longer|can only|will only|will never) {ADVERBS}"
    rf"(?:{LIKE}|eat|drink|wear|consume|tolerate|care for|smoke|drive|fly|watch|play|listen|buy|support"
    r"|stomach|digest|travel|believe in|shop|use|read)\b(?<!just use)|(?:don't|do not) (?:want|wish)\b"
    r"(?! to (?:\w+ )?(?:it|this|that|miss|mess|risk|forget|waste|hurt|let|be|feel|fall|burn|lose|make"
    rf"|get|end|seem|come)\b)|(?:have|follow|keep|eat|maintain|adhere to) (?:[\w,-]+ ){{0,7}}(?:{_FEELING}"
    rf"|diet|{_DIET})\b|find (?!(?:that|out|myself)\b).{{0,100}}\b(?:too|boring|difficult|hard|annoying"
    r"|distracting|stressful|overwhelming|tedious|un\w+(?:ing|able|ant)|relaxing|enjoyable|easier)\b)"
    # "I am ...", and turns of phrase.
    rf"|(?<!what )(?<!why )\b(?:i'm|i am|we're|we are|i've been|i have been) {ADVERBS}"
    rf"(?:not {ADVERBS}(?:interested|comfortable|willing|into|keen)|(?:not |no longer )?(?:an? )?(?:[\w-]+ )?"
    rf"(?:fan of|{_DIET}|allergic|intolerant|\w+ learner|(?:morning|night) (?:person|owl))|an? (?:\w+ )?"
    r"(?:advocate|believer|enthusiast|lover)|(?:afraid|scared|terrified|fond) of|(?:averse|opposed|sensitive"
    r"|partial) to|against(?! (?:it|th\w+)\b)|(?:fascinated|bored|put off) by"
    r"|passionate about|only (?:interested|comfortable)|uncomfortable (?:with|in|around)"
    rf"|uninterested|on an? [\w -]{{1,30}} diet)\b|\bi(?:'d| would) {ADVERBS}(?:rather|prefer|never)\b"
    rf"|\bi(?:'ve| have) (?:always|never) {LIKE}e?d\b|^i\b(?:(?!\b(?:they|who) ).){{0,200}} (?:and|but) "
    r"(?:\w+ly )?(?:prefer"
    r"|avoid|dislike|refuse|can only|will not|will only|cannot (?:stand|tolerate))\b"
    r"|\bnot (?:really )?(?:my (?:thing|cup of tea)"
    r"|for me\W*$)|\b(?:no-go|deal-?breaker|a must) (?:for|to) me\b|\bmy (?:least |all-time )?"
    r"(?:favou?rite|preferred|go-to) [\w -]{0,30}\b(?:is|are)\b|\b(?:is|are) my (?:favou?rite|go-to)"
)
_PROFILE = re.compile(
    r"(?:my (?:(?:full|first|last|new|current|home) )?(?:name|birthday|pronouns|job|home ?town|home"
    rf"|address|time ?zone|native language)(?:'s| is| are)\b|my {KIN}(?:'s (?:name|birthday) is|(?: \w+)? is "
    rf"(?:called|named|allergic|\d+\b))"
    rf"|(?:i|we) {ADVERBS}(?:no longer |don't )?(?:live|reside|work (?:as|at|for|in)"
    r"|teach|speak|grew up|was born|go by|suffer from|use a wheelchair|(?:have|'ve got) (?:[\w-]+ ){0,3}"
    rf"(?:{KIN}|diabetes|asthma|adhd|epilepsy|arthritis|dyslexia|migraines|disease|disorder|syndrome))\b"
    rf"|(?:i|we)(?:'ve| have)? {ADVERBS}(?:(?:moved|relocated) (?:back )?to(?! an? | the | {PLATFORM})"
    rf"|(?:been|was) diagnosed)\b|(?:i'm|i am|we're|we are) {ADVERBS}(?:from|based in|living in"
    r"|married|divorced|widowed|single|retired|pregnant|diabetic|asthmatic|deaf|blind|colou?r-?blind"
    r"|autistic|dyslexic|\d\d(?: years old|\W*$|,)|(?:\w+, )?an? (?!bit|little|lot)(?:[\w-]+ ){0,3}"
    rf"(?:{TRADE}|\d+-year-old)(?=\W*$|,| (?:at|in|for|with|from|and|who|by|now|based|living)\b))(?!\w))"
)
_INTRODUCTION = re.compile(r"\bI(?:['’]m| am) [A-Z][a-z]+(?:[,.!]|$| and| [A-Z])")
_SUBJECT = re.compile(r"^(?:the )?(?:user|customer|client|he|she|they)\b('s)? ?|^\w+ (?=prefers )")
_THIRD_PERSON = re.compile(
    rf"^((?:always |never |only |usually |\w+ly )?)({LIKE}|{DISLIKE}|avoid|refuse|value|live|work|speak"
    r"|follow|eat|drink|wear|find|tend|want|use|take|book|travel)s\b"
)
_BARE_ORDER = re.compile(rf"(?!no\b){_ORDER}(?! (?:date|time|of|with the)\b)")
_HAS_VERB = re.compile(r"^\w+ (?:\w+ )?(?:is|are|was|has|meets|starts|ends)\b")
_FIRST_PERSON_OF = {"is": "am", "has": "have", "doesn't": "don't", "does": "do"}


def is_instruction(words: str) -> bool:
    return _INSTRUCTION.match(words) is not None


def preference_end(words: str) -> int | None:
    """Where the words that state a preference end, if there are any."""
    found = _PREFERENCE.search(words)
    return found.end() if found else None


def stated_form(text: str) -> Form:
    """The form of something said in the first person."""
    words = core(text)
    if is_instruction(words):
        return "instruction"
    if _PREFERENCE.search(words):
        return "preference"
    return "profile" if _PROFILE.match(words) or _INTRODUCTION.search(text) else "fact"


def form_of(text: str) -> Form:
    """The form of a memory that an application wrote, in the first or third person or with no subject."""
    if (form := stated_form(text)) != "fact":
        return form
    words = core(text)
    if _BARE_ORDER.match(words) and not _HAS_VERB.search(words):
        return "instruction"
    first, _, rest = _SUBJECT.sub("", words).partition(" ")
    predicate = _THIRD_PERSON.sub(r"\1\2", f"{_FIRST_PERSON_OF.get(first, first)} {rest}")
    readings = (stated_form(f"{subject} {predicate}") for subject in ("I", "I am", "My"))
    return next((form for form in readings if form != "fact"), "fact")
