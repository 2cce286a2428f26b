"""An engine whose clock follows a transcript, for benchmarks that replay one."""

import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime

import orjson
from sqlalchemy import select

from foreword.engine import Engine
from foreword.forget.erasure import Rewind, rewind
from foreword.ingest.messages import add_messages
from foreword.ingest.shapes import NewMessages
from foreword.prompt.caller import ContextRequest
from foreword.prompt.context import assemble
from foreword.prompt.receipts import get_receipt
from foreword.settings import Settings
from foreword.store.keys import parse_id
from foreword.store.sql import among
from foreword.store.tables import memories, work
from foreword.store.users import Access
from foreword.store.work import LANES
from foreword.workers.lanes import serve


class Replay:
    """Work runs between turns, in the replay's own thread, so that a run can be repeated exactly."""

    def __init__(self, data, skipped_jobs):
        self.now, self._skipped_jobs = datetime(2000, 1, 1, tzinfo=UTC), skipped_jobs
        self.engine = Engine(Settings(data=data), lambda: self.now)

    def add(self, user, session, *messages):
        turns = [
            {name: m[name] for name in ("id", "role", "name", "content", "at") if name in m} for m in messages
        ]
        return add_messages(
            self.engine, Access(), NewMessages(user_id=user, session_id=session, messages=turns)
        )["ids"]

    def context(self, user, session, **options):
        return assemble(self.engine, Access(), ContextRequest(user_id=user, session_id=session, **options))

    def ask(self, user, session, query, **options):
        """The context and the receipt for a question, which is then taken back."""
        [id] = self.add(user, session, {"role": "user", "content": query})
        context = self.context(user, session, **options)
        receipt = get_receipt(self.engine, Access(), context["receipt_id"])
        rewind(self.engine, Access(), Rewind(user_id=user, session_id=session, message_id=id, keep=False))
        return context, receipt

    def sources(self, memory_ids):
        """For each memory, the ids of its messages."""
        chosen = select(memories.c.sources).where(among(memories.c.key, [parse_id(id) for id in memory_ids]))
        with self.engine.db.read() as connection:
            return [
                {s["message_id"] for s in orjson.loads(sources)} for sources in connection.scalars(chosen)
            ]

    def work(self):
        while True:
            with self.engine.db.write(durable=False) as connection:
                connection.execute(work.delete().where(work.c.job.in_(self._skipped_jobs)))
                rows = connection.execute(select(work).order_by(work.c.id)).all()
            if not rows:
                return
            for row in rows:
                assert not row.attempts and row.due_at <= self.now, row.error or "time ran backwards"
            for lane in LANES:
                if any(row.lane == lane for row in rows):
                    serve(lane, self.engine)


@contextmanager
def replay(*skipped_jobs):
    with tempfile.TemporaryDirectory() as data:
        running = Replay(data, ("purge", *skipped_jobs))
        with running.engine:
            yield running
