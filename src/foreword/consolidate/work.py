"""What a summary keeps of an agent's work with tools: its findings, edits, plan, last error and ids.

The structure comes from the stored messages. A word of theirs is used only if a live passage has it too,
so whatever was masked, deleted or has expired stays out.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from foreword.language.conclusions import conclusiveness
from foreword.language.observations import Turn, bound
from foreword.store.keys import turn_of
from foreword.store.lines import Observation
from foreword.store.rows import Step
from foreword.store.sql import to_json
from foreword.text.content import Block
from foreword.text.passages import split_sentences
from foreword.text.results import clipped, failure, identifiers, result_name, result_text, squeezed
from foreword.text.secrets import has_secret

FINDING, EDIT, PLAN = "assistant finding", "assistant edit", "assistant plan"
ERROR, RESULT = "tool error", "tool result"
# Each kind has its own room, in characters, so that none can crowd out another.
ROOM = {FINDING: 9_000, EDIT: 4_000, RESULT: 1_400}
ONLY_LATEST = (PLAN, ERROR)
TASK_CALLS = 3
TASK_WEIGHT, FIRST_TASK_WEIGHT = 3, 20
TASK_CHARS = 1_200
ROUTINE = 4  # findings of one shape, from which they count as routine
DETAILED_EDITS = 2
SENTENCE_CHARS = 400
PLAN_CHARS = 800
ARGUMENT_CHARS = 60
CALL_CHARS = 180
QUOTED_CHARS = 80  # a result this short is kept whole

# Against those of talk, for when a low ceiling has room for only a part of the summary.
_WEIGHTS = {PLAN: 9, ERROR: 9, FINDING: 6, EDIT: 5, RESULT: 0.1}
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_CHANGES = re.compile(
    "edit|write|create|insert|replace|patch|apply|update|set|add|append|delete|remove|move|rename|save|put"
    "|post|send|submit|commit|push|merge|deploy|book|cancel|modify|refund|transfer|exchange"
)
_READS = re.compile("get|read|list|search|find|view|show|fetch")
_SHELL_CHANGES = re.compile(
    r"(?:^|[;&|] *)(?:rm|mv|cp|touch|tee|patch|apply_patch|sed -i|git (?:commit|apply|mv|rm|push))\b"
    r"|(?<=\s)>>? *(?!/dev/)[\w./]"
)
_LATER_ARGUMENTS = re.compile(r", \w+=.*")
_NUMBER = re.compile(r"\d+")
_TARGET = re.compile(r"path|file|(?:^|_)id$|Id$|^name$")


def observe_work(
    turns: Sequence[Turn], contents: Mapping[int, list[Block]]
) -> tuple[list[Observation], list[Turn]]:
    """The notes on the work, and the talk that is left: the turns without tool traffic or narration."""
    notes: list[Observation] = []
    talk = []
    for turn in turns:
        if turn.role == "assistant":
            findings, rest = _sort_sentences(_prose(turn, contents.get(turn.key, [])))
            notes += (_note(FINDING, " ".join(said), turn, rank=rank) for rank, said in findings.items())
            turn = replace(turn, text="\n".join(rest))
        has_results = any(block["type"] == "tool_result" for block in contents.get(turn.key, ()))
        if turn.text and not (turn.role == "tool" and has_results):
            talk.append(turn)
    return [note for note in (*notes, *_steps(turns, contents)) if not has_secret(note.text)], talk


def with_task_first(said: Sequence[Observation], steps: Sequence[tuple[int, Step]]) -> list[Observation]:
    """A request that set off a run of calls is a task, and weighs more than other talk."""
    calls: Counter[int | None] = Counter()
    request = None
    for key, step in steps:
        request = key if step == "request" else request
        calls[request] += step == "result"
    return [_as_task(each) if calls[each.cites[0]] >= TASK_CALLS else each for each in said]


def _as_task(said: Observation) -> Observation:
    is_first = turn_of(said.cites[0]) <= 1  # a system message may come before it
    weight = said.weight + (FIRST_TASK_WEIGHT if is_first else TASK_WEIGHT)
    return replace(said, text=clipped(said.text, TASK_CHARS), weight=weight)


def bound_work(kind: str, notes: Sequence[Observation]) -> list[Observation]:
    """Those of one kind that stay: the weightiest and then the newest, each said once."""
    if kind in ONLY_LATEST:
        return list(notes[-1:])
    if kind == EDIT:  # of an older edit it is enough to know what it touched
        notes = [*map(_brief, notes[:-DETAILED_EDITS]), *notes[-DETAILED_EDITS:]]
    if kind == FINDING:  # what is said over and over, with only a number changed, is the first to go
        shapes = Counter(_NUMBER.sub("", note.text) for note in notes)
        notes = [
            replace(note, weight=1) if shapes[_NUMBER.sub("", note.text)] >= ROUTINE else note
            for note in notes
        ]
    latest = {note.text: note for note in notes}
    return bound([note for note in notes if latest[note.text] is note], ROOM[kind])


def _brief(edit: Observation) -> Observation:
    return replace(edit, text=_LATER_ARGUMENTS.sub(", …)", edit.text))


def _note(kind: str, text: str, *turns: Turn, rank: int = 1) -> Observation:
    weight = rank * _WEIGHTS[kind]
    return Observation(text, tuple(turn.key for turn in turns), kind, turns[0].speaker, turns[-1].at, weight)


def _prose(turn: Turn, blocks: Sequence[Block]) -> str:
    """What the agent wrote before its calls, and what it concluded in a tool that takes down its thoughts."""
    calls = [block for block in blocks if block["type"] == "tool_use"]
    text, live = turn.text, squeezed(turn.text)
    for call in calls:
        text = text.partition(f"{call['name']}({{")[0]
    thoughts = (value for call in calls if "think" in call["name"] for value in call["input"].values())
    kept = "\n".join(each for each in thoughts if isinstance(each, str) and squeezed(to_json(each)) in live)
    sentences = (clipped(sentence, SENTENCE_CHARS) for sentence in split_sentences(kept.replace("\0", " ")))
    return "\n".join([text, *(sentence for sentence in sentences if conclusiveness(sentence) == 2)])


def _sort_sentences(prose: str) -> tuple[dict[int, list[str]], list[str]]:
    """The findings by their rank, and the sentences that are neither findings nor narration."""
    ranked, heading = defaultdict(list), ""
    for sentence in dict.fromkeys(split_sentences(_CODE.sub("\n", prose))):
        sentence = clipped(f"{heading} {sentence}".replace("**", ""), SENTENCE_CHARS)
        rank = conclusiveness(sentence)
        heading = sentence if rank == 2 and sentence.endswith(":") and not heading else ""
        if rank is not None and not heading and not has_secret(sentence):
            ranked[rank].append(sentence)
    rest = ranked.pop(0, [])
    return ranked, rest


def _steps(turns: Sequence[Turn], contents: Mapping[int, list[Block]]) -> Iterator[Observation]:
    """A note on each call that has its result."""
    asking = {turn.key: turn for turn in turns if turn.role == "assistant"}
    answering = {turn.key: turn for turn in turns if turn.role == "tool"}
    calls: dict[str, tuple[Block, Turn]] = {}
    for key, blocks in sorted(contents.items()):
        if key in asking:
            calls |= {block["id"]: (block, asking[key]) for block in blocks if block["type"] == "tool_use"}
        live = squeezed(answering[key].text) if key in answering else ""
        for position, result in enumerate(block for block in blocks if block["type"] == "tool_result"):
            if result["tool_use_id"] in calls:
                call, asked = calls.pop(result["tool_use_id"])
                cited = (asked, answering[key]) if key in answering else (asked,)
                name = result_name(turn_of(key), position)
                for kind, text in _step(call, squeezed(asked.text), result, live, name):
                    yield _note(kind, text, *cited)


def _step(call: Block, asked: str, result: Block, answered: str, name: str) -> Iterator[tuple[str, str]]:
    """`asked` and `answered` are what the live passages say."""
    if f"{call['name']}(" not in asked:
        return
    words = [word.lower() for word in _WORD.findall(call["name"])]
    if not {"todo", "todos", "plan"}.isdisjoint(words) and call["input"]:
        yield PLAN, _call_line(call, asked, PLAN_CHARS, PLAN_CHARS)
        return
    line, text = _call_line(call, asked, ARGUMENT_CHARS, CALL_CHARS), result_text(result)
    if (error := failure(result)) is not None:
        shown = error if squeezed(error.removesuffix("…")) in answered else ""
        yield ERROR, f"{line} failed in result {name}: {shown}".removesuffix(": ")
        return
    if _is_edit(words, call["input"]):
        yield EDIT, line
        if made := [each for each in identifiers(text)[:1] if each in answered and each not in asked]:
            yield RESULT, f"{call['name']} gave result {name}, with {made[0]}"
    elif 0 < len(text) <= QUOTED_CHARS and squeezed(text) in answered:
        yield RESULT, f"{line} gave: {clipped(text)}"
    elif named := [each for each in identifiers(text) if each in answered and each not in line]:
        yield RESULT, f"{line} gave result {name}, with {' '.join(named)}"
    elif text and answered:
        yield RESULT, f"{line} gave result {name}"


def _call_line(call: Block, live: str, each: int, limit: int) -> str:
    """What the call acted on comes first, so that it outlasts the rest."""
    shown = []
    for name, value in sorted(call["input"].items(), key=lambda pair: not _TARGET.search(pair[0])):
        encoded, room = to_json(value), limit if _TARGET.search(name) else each
        if squeezed(f"{to_json(name)}:{encoded[:room]}") in live:
            shown.append(f"{name}={clipped(encoded, room)}")
    return f"{call['name']}({clipped(', '.join(shown), limit)})"


def _is_edit(words: Sequence[str], arguments: Block) -> bool:
    """By the tool's name, or by the command that it was given."""
    command = arguments.get("command") or arguments.get("cmd") or ""
    command = str(command[-1] if isinstance(command, list) else command)
    if _SHELL_CHANGES.search(command):
        return True
    verbs = _WORD.findall(command.partition(" ")[0]) or words
    return any(map(_CHANGES.fullmatch, verbs)) and not _READS.fullmatch(verbs[0])
