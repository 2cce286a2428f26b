"""The read path, stage by stage. Searches, contexts and the agent's tools all recall through here."""

from collections.abc import Sequence

from sqlalchemy import Connection

from foreword import metrics
from foreword.engine import Engine
from foreword.index.points import STANDING
from foreword.index.protocol import Lookup
from foreword.index.signature import asks
from foreword.reader import ready_reader
from foreword.recall.ask import Ask, Recalled
from foreword.recall.candidates import gather
from foreword.recall.judge import judge
from foreword.recall.query import Query, read_query
from foreword.recall.ranker import RELEVANT
from foreword.recall.recheck import Found, recheck
from foreword.recall.references import find_references, with_references
from foreword.recall.scoring import explain, rank_pool, ranker_of
from foreword.recall.wants import is_cut_short, lookups_for, want_of, wanted_rows
from foreword.store.keys import turns_after
from foreword.store.users import User
from foreword.text.terms import terms

MAX_USES = 20
STANDING_SIMILARITY = 0.2  # the embedder puts unrelated texts near 0


def recall(engine: Engine, connection: Connection, user: User, ask: Ask) -> Recalled:
    ranker = ranker_of(user.ranker, engine.space)
    with metrics.stage("embed"):
        query = read_query(engine.embedder, ask.text, ask.earlier, ask.at, is_stored=ask.for_model)
        want = want_of(ready_reader(engine, connection), query) if ask.for_model else "other"
    besides = (
        [Lookup(query.dense, ask.standing, [[STANDING]])] if ask.standing and not query.small_talk else []
    )
    pool, extra, degraded = gather(
        engine, connection, user, ask, query, [*besides, *lookups_for(want, query)]
    )
    standing = extra.pop(0) if besides and extra else []
    ranking, scored = rank_pool(ranker, query, pool, ask.min_score)
    with metrics.stage("recheck"):
        rules = ask.rules(user, engine.clock())
        found = recheck(connection, user, scored, ask.limit, rules.allowed, rules.outdated)
        near = [
            (key, score) for key, score in standing if score >= STANDING_SIMILARITY and key not in ask.skip
        ]
        preferences = recheck(connection, user, near, len(near), rules.allowed, rules.outdated)
        hits = extra[0] if extra else []
        rows = wanted_rows(connection, user, want, query, hits, ask.session, ask.view)
        wanted = [
            Found(row, 0, rules.outdated(row))
            for row in rows
            if rules.allowed(row) and row.key not in ask.skip
        ]
    if ask.for_model:
        found = _without_earlier_askings(found, query)
    if ask.explain:
        explain(found, ranking)
    references, missed = find_references(engine, connection, user, ask, query, rules)
    found = with_references([result for result in found if not result.memory.document], references, ask)
    name = ranker.name
    if engine.settings.reranker == "claude" and judge(engine, connection, user, ask.text, ask.session, found):
        name += f"+{engine.settings.claude_model}"
    return Recalled(
        [result for result in found if result.score >= ask.min_score],
        name,
        preferences,
        degraded or missed,
        want,
        wanted,
        ranking.shared.get("answerable", 0),
        is_cut_short(want, hits, rows),
    )


def _without_earlier_askings(found: list[Found], query: Query) -> list[Found]:
    """The same question is no answer, and nor is what only stands beside it."""
    wanted, rows = set(terms(query.text)), [result.memory for result in found]
    short = [row for row in rows if row.role == "user" and len(row.text) <= 2 * len(query.text)]
    askings = [
        row.key
        for row in short
        if row.form == "passage" and asks(row.text) and set(terms(row.text)) == wanted
    ]
    beside = {turns_after(key, distance) for key in askings for distance in (-1, 1)}
    return [
        result
        for result, row in zip(found, rows, strict=True)
        if row.key not in askings
        and not (row.key in beside and row.role != "user" and wanted.isdisjoint(terms(row.text)))
    ]


def useful(found: Sequence[Found]) -> dict[int, float]:
    relevant = [result for result in found[:MAX_USES] if result.score >= RELEVANT]
    return {memory.key: result.score for result in relevant for memory in (result.memory, *result.folded)}
