"""The extract job: what a user asserted becomes facts, and newer values replace older ones."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import Connection, bindparam, select

from foreword.engine import Engine
from foreword.facts.ledger import Ledger, Said
from foreword.facts.proposals import doubt_digest, propose
from foreword.facts.reading import Finding, load_background, one_call, read_with_claude
from foreword.facts.speech import Speech, load_speech
from foreword.facts.succession import is_refused, mark_passages, replacement_digest, said_order
from foreword.graph.edges import fold
from foreword.language.change import wording_digest
from foreword.language.statements import find_statements
from foreword.llm.access import writes_with_model
from foreword.queue.outcome import Item, Outcome
from foreword.store.keys import REPLY_TURNS, turn_range
from foreword.store.memories import Change
from foreword.store.payloads import CompareMemory, ExtractFacts, MarkReply
from foreword.store.rows import MemoryRow
from foreword.store.sql import among, fetch
from foreword.store.tables import evidence, memories, refusals
from foreword.store.users import user_by_id
from foreword.text.digests import digest

_REFUSED = select(refusals.c.digest).where(
    refusals.c.owner == bindparam("owner"), refusals.c.digest.in_(bindparam("digests", expanding=True))
)
_CITED = select(evidence.c.message, evidence.c.quote).where(among(evidence.c.message, "keys"))


def extract_facts(engine: Engine, item: Item[ExtractFacts]) -> Outcome:
    assert item.owner is not None
    keys, now = item.payload.messages, engine.clock()
    with engine.db.read() as connection:
        user = user_by_id(connection, item.owner)
        if user is None or not (speeches := load_speech(connection, user, keys, now)):
            return Outcome()
        background = more = None
        if writes_with_model(engine, connection, user):
            speeches = one_call(speeches)
            background = load_background(connection, user, speeches, now)
            rest = [key for key in keys if key > speeches[-1].message.key]
            more = ExtractFacts(messages=rest) if rest else None
    found, rejections = (
        read_with_claude(engine, user, speeches, background) if background else (_select(speeches), 0)
    )
    if not found:
        return Outcome({"rejections": rejections}, more)
    with engine.db.write(durable=False) as connection:
        if (user := user_by_id(connection, item.owner, lock=True)) is None:
            return Outcome()
        ledger = Ledger(Change(connection, user, engine.clock(), "extract"))
        for finding in _still_new(connection, user.id, found, load_speech(connection, user, keys, now)):
            if finding.doubt:
                ledger.counts["proposals"] += _propose_doubt(ledger.change, finding, finding.doubt)
            else:
                fact = ledger.enter(finding.said)
                ledger.counts["proposals"] += _propose_replacements(ledger.change, finding, fact)
        ledger.close("bulk" if item.lane == "backfill" else "index")
    return Outcome({**ledger.counts, "rejections": rejections}, more)


def _select(speeches: Sequence[Speech]) -> list[Finding]:
    return [
        Finding(Said(speech.message, statement.quote, statement.quote, statement.form))
        for speech in speeches
        for statement in find_statements(speech.text)
    ]


def _still_new(
    connection: Connection, owner: int, found: Sequence[Finding], speeches: Sequence[Speech]
) -> Iterator[Finding]:
    """Leaves out what was removed meanwhile, what the user refused, and what an earlier run entered."""
    passages = defaultdict(list, {speech.message.key: speech.passages for speech in speeches})
    digests = {words: wording_digest(words) for each in found for words in (each.said.text, each.said.quote)}
    refused = set(connection.scalars(_REFUSED, {"owner": owner, "digests": list(digests.values())}))
    cited = set(map(tuple, connection.execute(_CITED, {"keys": list(passages)})))
    for finding in found:
        said = finding.said
        is_there = any(said.quote in passage for passage in passages[said.message.key])
        is_new = finding.edge or (said.message.key, said.quote) not in cited
        if is_there and is_new and refused.isdisjoint((digests[said.text], digests[said.quote])):
            yield finding


def _propose_doubt(change: Change, finding: Finding, reason: str) -> bool:
    said = finding.said
    body, message = {"text": said.text, "quote": said.quote}, said.message.key
    if edge := finding.edge:
        identity = digest("edge", *map(fold, edge.values()))
        return bool(propose(change, "edge", identity, body | edge, reason, message=message))
    identity = wording_digest(said.text)
    believed = select(memories.c.key).where(
        memories.c.owner == change.user.id, memories.c.digest == identity, memories.c.status == "current"
    )
    if is_refused(change, doubt_digest(said.quote)) or change.connection.execute(believed).first():
        return False
    return bool(propose(change, "fact", identity, body | {"form": said.form}, reason, message=message))


def _propose_replacements(change: Change, finding: Finding, fact: MemoryRow) -> int:
    """A contradiction that the rules did not see for themselves changes nothing until it is accepted."""
    if not finding.contradicts:
        return 0
    proposed, reason = 0, "only the model says that they contradict each other"
    [fact] = change.rows([fact.key])
    for other in change.rows([key for key in finding.contradicts if key != fact.key]):
        older, newer = sorted((other, fact), key=said_order)
        if older.status == newer.status == "current" and older.speaker == newer.speaker:
            body, identity = {"older": older.key, "newer": newer.key}, replacement_digest(older, newer)
            cites = {"message": finding.said.message.key, "memory": other.key}
            proposed += bool(propose(change, "replacement", identity, body, reason, **cites))
    return proposed


def compare_memory(engine: Engine, item: Item[CompareMemory]) -> Outcome:
    def compare(ledger: Ledger) -> None:
        for memory in ledger.change.rows([item.payload.memory]):
            if memory.status != "withdrawn":
                ledger.place(memory)

    return _with_ledger(engine, item.owner, compare)


def mark_reply(engine: Engine, item: Item[MarkReply]) -> Outcome:
    def mark(ledger: Ledger) -> None:
        answered = evidence.c.message.between(*turn_range(item.payload.reply, before=REPLY_TURNS))
        stated = select(memories).join(evidence, evidence.c.memory == memories.c.key).where(answered)
        for fact in fetch(ledger.change.connection, MemoryRow, stated):
            mark_passages(ledger.change, fact)

    return _with_ledger(engine, item.owner, mark)


def _with_ledger(engine: Engine, owner: int | None, step: Callable[[Ledger], None]) -> Outcome:
    assert owner is not None
    with engine.db.write(durable=False) as connection:
        if (user := user_by_id(connection, owner, lock=True)) is None:
            return Outcome()
        ledger = Ledger(Change(connection, user, engine.clock(), "extract"))
        step(ledger)
        ledger.close("index")
    return Outcome(ledger.counts)
