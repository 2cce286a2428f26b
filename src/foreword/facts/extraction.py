"""The extract job: the heads read what a user said, outside every lock, and statements are entered."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import select

from foreword.engine import Engine
from foreword.errors import EmbeddingFailed, IndexUnavailable
from foreword.facts.ledger import Ledger, Said
from foreword.facts.refusals import is_refused_wording
from foreword.facts.speech import Speech, load_speech, load_speech_of_all
from foreword.ingest.indexing import index_keys
from foreword.language.forgetting import asks_to_forget
from foreword.language.heads import Reader
from foreword.language.pasted import frames
from foreword.language.statements import Statement, find_statements
from foreword.llm.access import writes_with_model
from foreword.queue.outcome import TURN_SECONDS, Item, Outcome, Result
from foreword.reader import fitted_reader, ready_reader
from foreword.store.links import Link, add_links
from foreword.store.memories import Change
from foreword.store.payloads import ConsultModel, ExtractFacts, Withdraw
from foreword.store.rows import Lane
from foreword.store.sql import among
from foreword.store.tables import evidence
from foreword.store.users import user_by_id, users_by_id

_CITED = select(evidence.c.message, evidence.c.quote).where(among(evidence.c.message, "keys"))


@dataclass(frozen=True)
class Heard:
    speech: Speech
    statements: list[Statement]
    forgets: bool
    framing: list[Link]  # from each passage that opens inside pasted text to the one that introduces it

    def __bool__(self) -> bool:
        return bool(self.statements or self.forgets or self.framing)


def hear(reader: Reader, speech: Speech) -> Heard:
    passages, keys = list(speech.passages.values()), list(speech.passages)
    if len(passages) == 1 and asks_to_forget(reader, speech.text):
        return Heard(speech, [], True, [])
    framing = [Link(keys[pasted], keys[frame], "context") for pasted, frame in frames(passages, speech.text)]
    return Heard(speech, find_statements(reader, passages, speech.text), False, framing)


def extract_facts(engine: Engine, items: Sequence[Item[ExtractFacts]]) -> list[Result]:
    """Any users' messages are read together. Most hold no statement, and then cost nothing more."""
    wanted = [key for item in items for key in item.payload.messages]
    with engine.db.read() as connection:
        reader = ready_reader(engine, connection)
        users = users_by_id(connection, [item.owner or 0 for item in items])
        loaded = {s.message.key: s for s in load_speech_of_all(connection, users, wanted, engine.clock())}
        consulting = {user.id for user in users if writes_with_model(engine, connection, user)}
    if reader is None and items[0].lane == "index":  # fitting heads would hold up every tenant's indexing
        return [_move_to_model_lane(engine, item) for item in items]
    reader = reader or fitted_reader(engine)
    counts, entered = list[Counter[str]](), list[int]()
    until = time.monotonic() + TURN_SECONDS
    for item in items:
        speeches = [loaded[key] for key in sorted(item.payload.messages) if key in loaded]
        heard = [each for speech in speeches if (each := hear(reader, speech))]
        consults = bool(speeches) and item.owner in consulting
        ledger = _enter(engine, item, heard, consults) if heard or consults else None
        counts.append(ledger.counts if ledger else Counter())
        entered += ledger.to_link if ledger else []
        if time.monotonic() > until:
            break
    if entered:  # while this process has their vectors at hand. If that fails, the link job does it
        with suppress(EmbeddingFailed, IndexUnavailable):
            counts[0]["memories"], _ = index_keys(engine, entered)
    return [*map(Outcome, counts), *[None] * (len(items) - len(counts))]


def _move_to_model_lane(engine: Engine, item: Item[ExtractFacts]) -> Outcome:
    with engine.db.write(durable=False) as connection:
        if user := user_by_id(connection, item.owner or 0, lock=True):
            Change(connection, user, engine.clock(), "extract").queue(item.payload, "model")
    return Outcome()


def _enter(engine: Engine, item: Item[ExtractFacts], heard: Sequence[Heard], consults: bool) -> Ledger | None:
    lane: Lane = "model" if item.lane == "index" else item.lane  # for the slower work that follows
    with engine.db.write(durable=False) as connection:
        if (user := user_by_id(connection, item.owner or 0, lock=True)) is None:
            return None
        ledger = Ledger(Change(connection, user, engine.clock(), "extract"))
        enter_heard(ledger, heard, lane)
        ledger.close(lane)
        if consults:
            forgetting = {each.speech.message.key for each in heard if each.forgets}
            rest = [key for key in item.payload.messages if key not in forgetting]
            ledger.change.queue(ConsultModel(messages=rest), lane)
    return ledger


def enter_heard(ledger: Ledger, heard: Sequence[Heard], lane: Lane) -> None:
    """Leaves out what was removed meanwhile, what the user refused, and what an earlier run entered."""
    change, keys = ledger.change, [each.speech.message.key for each in heard]
    standing = {s.message.key: s for s in load_speech(change.connection, change.user, keys, change.now)}
    cited = change.connection.execute(_CITED, {"keys": keys}).all()
    for each in heard:
        if (speech := standing.get(each.speech.message.key)) is None:
            continue
        message = speech.message
        add_links(change, each.framing)
        if each.forgets:
            change.queue(Withdraw(request=message.key), lane)
        for quote, reading in each.statements:
            is_there = any(quote in passage for passage in speech.passages.values())
            is_entered = any(key == message.key and (quote in old or old in quote) for key, old in cited)
            if is_there and not is_entered and not is_refused_wording(change, quote, message.scope):
                ledger.enter(Said(message, quote, reading))
