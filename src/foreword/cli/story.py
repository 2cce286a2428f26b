"""How `foreword demo` draws what happened. Stored text is never read as markup."""

from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from foreword.cli.output import printable
from foreword.cli.replay import ARCHIVED_DAYS, Compression, Happening, Story
from foreword.consolidate.summary import COMPRESS_ABOVE_CHARS
from foreword.consolidate.tiers import PROMOTION_SESSIONS
from foreword.contracts.replies import Context
from foreword.store.rows import MemoryRow
from foreword.text.content import blocks_of, spoken

QUOTE_CHARS = 200
BLOCK_CHARS = 1_500
OBSERVATIONS_SHOWN = 4
TURNS_SHOWN = 3


def panels(story: Story) -> Iterator[Panel]:
    parts: list[tuple[str, Any, Any, str]] = [
        (
            "Compression",
            story.compressions,
            _compression,
            f"no session went on past {COMPRESS_ABOVE_CHARS:,} characters",
        ),
        (
            "Promotion",
            story.promotions,
            _promotion,
            f"no memory was useful in {PROMOTION_SESSIONS} sessions before a night",
        ),
        ("Replaced fact", story.replacements, _replacement, "no statement replaced an earlier one"),
        ("Latest word", story.updates, _update, "no statement was linked to a later one"),
        ("Expiry", story.expiries, _expiry, f"no archived memory went unused for {ARCHIVED_DAYS} days"),
        ("Final prompt", story.prompt, _prompt, "the user never spoke"),
    ]
    for title, happened, draw, absence in parts:
        body = Group(*draw(happened)) if happened else Text(f"Did not occur: {absence}.", "yellow")
        yield Panel(body, title=title, title_align="left", border_style="blue")


def _cut(text: str, most: int) -> str:
    return printable(text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)")


def _quote(text: str, style: str = "green") -> Text:
    return Text(f"  “{_cut(' '.join(text.split()), QUOTE_CHARS)}”", style)


def _in_all(count: int) -> str:
    return f" One of {count:,}:" if count > 1 else ""


def _compression(compressions: list[Compression]) -> Iterator[Text]:
    at, session, turns, characters, observations = compressions[0]
    kept = sum(len(observation.text) for observation in observations)
    yield Text(
        f"{at:%d %b}: {turns} turns of “{printable(session)}” went from {characters:,} characters "
        f"to {kept:,}. The originals stay searchable. The weightiest observations:"
    )
    weightiest = sorted(observations, key=lambda observation: -observation.weight)[:OBSERVATIONS_SHOWN]
    yield from (_quote(observation.text) for observation in observations if observation in weightiest)


def _promotion(promotions: list[Happening]) -> Iterator[Text]:
    at, memory, detail, _ = max(
        promotions, key=lambda each: (each.memory.role == "user", each.detail["utility"])
    )
    yield Text(
        f"{at:%d %b}: useful in {detail['sessions']} sessions (utility {detail['utility']}), so it "
        f"moved from {detail['from']} to consolidated.{_in_all(len(promotions))}"
    )
    yield _quote(memory.text)


def _replacement(replacements: list[Happening]) -> Iterator[Text]:
    at, memory, _, by = replacements[0]
    yield Text(f"{at:%d %b}: a newer statement took over. History keeps both.{_in_all(len(replacements))}")
    yield _quote(memory.text, "red strike") + Text(f" {memory.at:%d %b}", "dim not strike")
    if by:
        yield _quote(by.text) + Text(f" {by.at:%d %b}", "dim")


def _update(updates: list[tuple[MemoryRow, MemoryRow]]) -> Iterator[Text]:
    earlier, later = updates[0]
    yield Text(
        f"{later.at:%d %b}: a change was told in everyday words. Both statements are kept, and the earlier "
        f"is never shown without the later.{_in_all(len(updates))}"
    )
    yield _quote(earlier.text, "yellow") + Text(f" {earlier.at:%d %b}", "dim")
    yield _quote(later.text) + Text(f" {later.at:%d %b}", "dim")


def _expiry(expiries: list[Happening]) -> Iterator[Text]:
    at, memory, _, _ = min(expiries, key=lambda each: (each.memory.role != "user", each.memory.key))
    yield Text(
        f"{at:%d %b}: archived and unused for {ARCHIVED_DAYS} days, the horizon that this demo sets, "
        f"so it was deleted.{_in_all(len(expiries))}"
    )
    yield _quote(memory.text, "red")


def _prompt(context: Context) -> Iterator[RenderableType]:
    request, table = context["request"], Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for block in request["system"]:
        table.add_row("system", Text(_cut(block["text"], BLOCK_CHARS)))
    if earlier := request["messages"][:-TURNS_SHOWN]:
        table.add_row("", Text(f"({len(earlier)} earlier turns)", "dim"))
    for turn in request["messages"][-TURNS_SHOWN:]:
        for role, text in spoken(turn["role"], blocks_of(turn["content"])):
            table.add_row(role, Text(_cut(text, BLOCK_CHARS)))
    yield table
    tokens: dict[str, Any] = dict(context["tokens"])
    zones = [f"{zone} {tokens[zone]:,}" for zone in ("system", "pinned", "recalled", "summary", "history")]
    yield Text(f"\n{tokens['total']:,} tokens (estimated): {', '.join(zones)}", "bold")
