"""Tells standing instructions, preferences and profile from plain facts."""

import re
from typing import Literal

from foreword.facts.wording import ADVERBS, DISLIKE, KIN, LIKE, PLATFORM, TRADE, core

Form = Literal["fact", "profile", "preference", "instruction"]

_STANDING = (
    r"(?:from now on|from here on|going forward|in future|henceforth|at all times|any ?more|ever again"
    r"|(?:every time|each time|whenever|when) (?:i (?:ask|say|mention|send)|you)"
    r"|in (?:all|every) (?:your )?(?:answer|repl|respons)\w+)"
)
_ORDER = (
    r"(?:use|give|show|write|answer|reply|respond|include|add|keep|make|be|provide|format|explain|quote"
    r"|list|put|cite"
    r"|speak|talk|avoid|skip|ask|tell|remind|suggest|recommend|mention|send|start|end|sign|call|address"
    r"|refer|round"
    r"|convert|check|confirm|leave|stick|default|assume|treat|spell|book|schedule|warn|flag|stop|don't"
    r"|do not|no)\b"
)
_ADDRESS = (
    r"(?:(?:can|could|would|will) you |i(?:'d like| would like| want| need| prefer) (?:that )?you (?:to )?"
    r"|you (?:should|must|can) |(?:make sure|be sure|remember) (?:to|you) )?(?:please |just |only )?"
)
_STYLE = r"(?:bullet points|bullets|emojis?|markdown|jargon|slang|spelling|units|disclaimers|em dashes)"
_INSTRUCTION = re.compile(
    # "Always quote prices in euros", but not "Always happy to help".
    rf"{_ADDRESS}(?:(?:always|never|(?:don't|do not) ever) (?!(?:mind|been|had|have|heard|seen|thought"
    r"|again|an?|the|in|on|so"
    r"|good|nice|great|happy|glad|\w+[^e]ed|\w{3,}ing|\w+[^su]s)\b)\w"
    # An order with words that make it stand, before it or after.
    rf"|(?:{_STANDING}|by default|in the future)\b(?:[^,]{{0,120}},|[^,]{{0,60}}?) {_ADDRESS}(?:always "
    rf"|never )?(?<!\bi )(?<!you )(?<!to ){_ORDER}"
    rf"|(?:if|when|whenever|for|in) [^,]{{0,120}}, {_ADDRESS}(?:always|never) "
    rf"|{_ORDER}(?! me (?:some|how|what|why))(?:(?!\bhow\b).){{0,200}}\b{_STANDING}\b"
    # Orders about manner, which stand without saying so.
    r"|(?:don't |do not |stop )?(?:sign(?:ing)? off|address(?:ing)? me|refer(?:ring)? to me"
    r"|call(?:ing)? me (?!(?:at|on|an?|back|when|if|later|tomorrow|in|after|before|crazy)\b))"
    r"|(?:keep|make) (?:all )?(?:your )?(?:answers|replies|responses)\b|stop (?:using|adding|saying"
    r"|suggesting|apologi)"
    rf"|(?:don't |do not )?(?:use|add|include|avoid) (?:[\w-]+ )?{_STYLE}\W*$"
    rf"|(?:don't|do not) .{{1,200}}, ever\W*$"
    r"|i(?:'d like| want) .{1,200}(?:from now on|going forward)"
    r"|(?:reply|respond|speak|talk) (?:to me |only )+in\b)"
)
_DIET = r"(?:vegan|vegetarian|pescatarian|teetotal\w*|coeliac|celiac|kosher|halal|(?:gluten|dairy)[- ]free)"
_FEELING = (
    r"(?:preference|objection|aversion|dislike|distaste|disdain|phobia|fear of|allerg(?:y|ies)|intolerance"
    r"|sensitivity"
    r"|passion for|fondness|soft spot|(?:no|little|zero|strong|keen) interest|(?:dietary|diet) \w+)"
)
_PREFERENCE = re.compile(
    # Tastes.
    rf"\b(?:i|we) {ADVERBS}(?:(?:(?:{LIKE}|{DISLIKE})(?! the way| how| to (?:ask|say|bother|admit))|avoid"
    r"|refuse|believe in|value|prioriti[sz]e|tend to|gravitate|insist on|object to"
    r"|steer clear|stay away|stick to|opt for|thrive|swear by|try to avoid|must avoid|(?:need|have) to avoid"
    r"|(?:learn|work|study|focus|sleep) (?:best|better)|get (?:\w+ )?(?:bored|\w*sick|anxious|overwhelmed))\b"
    # Habits, in the present tense.
    r"|(?:always|never|only|usually|rarely|seldom|normally|typically|generally|exclusively|strictly) "
    r"(?!(?:\w+[^e]ed|have (?:\d|an?|one|two|three|five|ten)|forget|had|was|were|got|did|said|thought|knew"
    r"|saw|met|went|made|took|just|\d+)\b)\w"
    # Constraints.
    rf"|(?:don't|do not|won't|will not|can't|cannot|no longer|can only|will only|will never) {ADVERBS}"
    rf"(?:{LIKE}|eat|drink|wear"
    r"|consume|tolerate|care for|smoke|drive|fly|watch|play|listen|buy|support|stomach|digest|travel"
    r"|believe in|shop|use|read)\b(?<!just use)"
    r"|(?:don't|do not) (?:want|wish)\b(?! to (?:\w+ )?(?:it|this|that|miss|mess|risk|forget|waste|hurt|let"
    r"|be|feel|fall|burn|lose|make|get|end|seem|come)\b)"
    rf"|(?:have|follow|keep|eat|maintain|adhere to) (?:[\w,-]+ ){{0,7}}(?:{_FEELING}|diet|{_DIET})\b"
    r"|find (?!(?:that|out|myself)\b).{0,100}\b(?:too|boring|difficult|hard|annoying|distracting|stressful"
    r"|overwhelming"
    r"|tedious|un\w+(?:ing|able|ant)|relaxing|enjoyable|easier)\b)"
    # "I am ...", and turns of phrase.
    rf"|\b(?:i'm|i am|we're|we are|i've been|i have been) {ADVERBS}(?:not {ADVERBS}(?:interested"
    r"|comfortable|willing|into|keen)"
    rf"|(?:not )?(?:an? )?(?:[\w-]+ )?(?:fan of|{_DIET}|allergic|intolerant|\w+ learner|(?:morning|night) "
    r"(?:person|owl))"
    r"|an? (?:\w+ )?(?:advocate|believer|enthusiast|lover)|(?:afraid|scared|terrified|fond) of"
    r"|(?:averse|opposed|sensitive|partial) to|passionate about|only (?:interested|comfortable)"
    r"|uncomfortable (?:with|in|around)|uninterested|on an? [\w -]{1,30} diet)\b"
    rf"|\bi(?:'d| would) {ADVERBS}(?:rather|prefer|never)\b|\bi(?:'ve| have) (?:always|never) {LIKE}e?d\b"
    r"|^i\b.{0,200} (?:and|but) (?:\w+ly )?(?:prefer|avoid|dislike|refuse|can only|will not|cannot stand)\b"
    r"|\bnot (?:really )?(?:my (?:thing|cup of tea)|for me\W*$)|\b(?:no-go|deal-?breaker|a must|important) "
    r"(?:for|to) me\b"
    r"|\bmy (?:least |all-time )?(?:favou?rite|preferred|go-to) [\w -]{0,30}\b(?:is|are)\b|\b(?:is|are) my "
    r"(?:favou?rite|go-to)"
)
_PROFILE = re.compile(
    r"(?:my (?:(?:full|first|last) )?(?:name|birthday|pronouns|job|home ?town|home|address|time ?zone"
    r"|native language)(?:'s| is| are)\b"
    rf"|my {KIN}(?:'s (?:name|birthday) is|(?: \w+)? is (?:called|named|allergic|\d+\b))"
    rf"|(?:i|we) {ADVERBS}(?:no longer |don't )?(?:live|reside|work (?:as|at|for|in)|teach|speak|grew up"
    r"|was born|go by|suffer from|use a wheelchair"
    rf"|(?:have|'ve got) (?:[\w-]+ ){{0,3}}(?:{KIN}|diabetes|asthma|adhd|epilepsy|arthritis|dyslexia"
    r"|migraines|disease|disorder|syndrome))\b"
    rf"|(?:i|we)(?:'ve| have)? {ADVERBS}(?:(?:moved|relocated) (?:back )?to(?! an? | the | {PLATFORM})"
    r"|(?:been|was) diagnosed)\b"
    rf"|(?:i'm|i am|we're|we are) {ADVERBS}(?:from|based in|living in|married|divorced|widowed|single"
    r"|retired|pregnant|diabetic"
    r"|asthmatic|deaf|blind|colou?r-?blind|autistic|dyslexic|\d\d(?: years old|\W*$|,)"
    rf"|(?:\w+, )?an? (?!bit|little|lot)(?:[\w-]+ ){{0,3}}(?:{TRADE}|\d+-year-old)(?=\W*$|,"
    r"| (?:at|in|for|with|from|and|who|by|now|based|living)\b))(?!\w))"
)
_INTRODUCTION = re.compile(r"\bI(?:['’]m| am) [A-Z][a-z]+(?:[,.!]|$| and| [A-Z])")
_SUBJECT = re.compile(r"^(?:the )?(?:user|customer|client|he|she|they)\b('s)? ?|^\w+ (?=prefers )")
_THIRD_PERSON = re.compile(
    r"^((?:always |never |only |usually |\w+ly )?)"
    rf"({LIKE}|{DISLIKE}|avoid|refuse|value|live|work|speak|follow|eat|drink|wear|find|tend|want|use|take"
    r"|book|travel)s\b"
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
