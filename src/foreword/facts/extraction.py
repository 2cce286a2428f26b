"""The extract job: what a user asserted becomes facts, and newer values replace older ones."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from foreword.engine import Engine
from foreword.facts.change import fingerprint
from foreword.facts.ledger import Ledger, Said
from foreword.facts.speech import Speech, load_speech
from foreword.facts.statements import find_statements
from foreword.facts.succession import mark_passages
from foreword.jobs.outcome import Item, Outcome
from foreword.store.keys import REPLY_TURNS, TURN
from foreword.store.memories import Change
from foreword.store.sql import among, digest
from foreword.store.tables import evidence, memories, refusals
from foreword.store.users import user_by_id

_REFUSED = select(refusals.c.digest).where(
    refusals.c.owner == bindparam("owner"), refusals.c.digest.in_(bindparam("digests", expanding=True))
)
_CITED = select(evidence.c.message, evidence.c.quote).where(among(evidence.c.message, "keys"))


def extract(engine: Engine, item: Item) -> Outcome:
    assert item.owner is not None
    if "messages" not in item.payload:
        return _follow_change(engine, item.owner, item)
    with engine.db.read() as connection:
        if (user := user_by_id(connection, item.owner)) is None:
            return Outcome()
        speeches = load_speech(connection, user, item.payload["messages"], engine.clock())
    found = [
        Said(speech.message, statement.quote, statement.quote, statement.form)
        for speech in speeches
        for statement in find_statements(speech.text)
    ]
    if not found:
        return Outcome()
    with engine.db.write(durable=False) as connection:
        if (user := user_by_id(connection, item.owner, lock=True)) is None:
            return Outcome()
        ledger = Ledger(Change(connection, user, engine.clock(), "extract"))
        speeches = load_speech(connection, user, item.payload["messages"], engine.clock())
        for said in _still_new(connection, user.id, found, speeches):
            ledger.enter(said)
        ledger.close("bulk" if item.lane == "backfill" else "index")
    return Outcome(ledger.counts)


def _still_new(
    connection: Connection, owner: int, found: Sequence[Said], speeches: Sequence[Speech]
) -> list[Said]:
    """Leaves out what was removed meanwhile, what the user refused, and what an earlier run entered."""
    passages = defaultdict(list, {speech.message.key: speech.passages for speech in speeches})
    digests = {words: digest(fingerprint(words)) for said in found for words in (said.text, said.quote)}
    refused = set(connection.scalars(_REFUSED, {"owner": owner, "digests": list(digests.values())}))
    cited = set(connection.execute(_CITED, {"keys": list(passages)}).tuples())
    return [
        said
        for said in found
        if any(said.quote in passage for passage in passages[said.message.key])
        and refused.isdisjoint((digests[said.text], digests[said.quote]))
        and (said.message.key, said.quote) not in cited
    ]


def _follow_change(engine: Engine, owner: int, item: Item) -> Outcome:
    """For a `memory` that the application wrote, or a `reply` that may echo an outdated statement."""
    with engine.db.write(durable=False) as connection:
        if (user := user_by_id(connection, owner, lock=True)) is None:
            return Outcome()
        ledger = Ledger(Change(connection, user, engine.clock(), "extract"))
        if reply := item.payload.get("reply"):
            answered = evidence.c.message.between(reply - REPLY_TURNS * TURN, reply)
            stated = select(memories).join(evidence, evidence.c.memory == memories.c.key).where(answered)
            for fact in connection.execute(stated).all():
                mark_passages(ledger.change, fact)
        else:
            for memory in ledger.change.rows([item.payload["memory"]]):
                if memory.status != "withdrawn":
                    ledger.place(memory)
        ledger.close("index")
    return Outcome(ledger.counts)
