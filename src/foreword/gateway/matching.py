"""Which session a history belongs to. In doubt it is a new one, as a wrong match could rewind a chat."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from difflib import SequenceMatcher
from typing import NamedTuple

from sqlalchemy import bindparam, select

from foreword.gateway.alignment import Alignment, align, answered
from foreword.gateway.marks import Turn, chains_of
from foreword.gateway.turns import (
    LOOK_BACK,
    Noted,
    has_request,
    latest_turns,
    messages_with_chain,
    messages_with_mark,
    originals,
    unfinished,
)
from foreword.store.keys import session_of
from foreword.store.memories import Change
from foreword.store.rows import SessionRow
from foreword.store.sql import fetch_one
from foreword.store.tables import sessions, turns
from foreword.text.content import said

RETRY_WINDOW = timedelta(minutes=10)  # later than this, the same opening is another chat
PROBED_TURNS = 256
VOTING_TURNS = 8
CANDIDATES = 3
COMPARED_WORDS = 200

_OWN = select(sessions).where(sessions.c.id == bindparam("id"), sessions.c.owner == bindparam("owner"))


class Match(NamedTuple):
    session: SessionRow
    stored: list[Noted]
    alignment: Alignment

    @property
    def replaced(self) -> list[Noted]:
        return self.stored[self.alignment.kept :]

    @property
    def last_answer(self) -> Noted | None:
        """The history's latest reply that the gateway itself relayed in this session."""
        shared = (self.stored[there] for _, there in reversed(self.alignment.pairs))
        return next((noted for noted in shared if noted.live and noted.is_reply), None)

    @property
    def has_trimmed(self) -> bool:
        """Whether the client has ever sent less than its whole history."""
        return self.stored[-1].position < len(self.stored) - 1


def match_in(change: Change, session: SessionRow, stored: list[Noted], history: Sequence[Turn]) -> Match:
    """The client has named the session, so a history that shares nothing with it goes on from its end."""
    alignment = align([noted.mark for noted in stored], history)
    if alignment and (answered(history) or len(stored) - alignment.kept <= 1):
        return Match(session, stored, alignment)
    kept = len(stored)
    while kept and not answered(history) and stored[kept - 1].live and not stored[kept - 1].is_reply:
        kept -= 1  # it got no answer, and the client has given it up
    match = Match(session, stored, Alignment(kept, 0))
    # A client that sends only its newest turn looks just like one that has edited its first.
    may_go_back = stored and not match.has_trimmed and (alignment or _has_resent(change, stored))
    if may_go_back and _reopens(change, stored[0], history[0]):
        return Match(session, stored, alignment or Alignment(0, 0))
    return match


def _has_resent(change: Change, stored: Sequence[Noted]) -> bool:
    """Whether the user spoke again after a reply. If nothing was trimmed, that came with the history."""
    answer = next((noted for noted in stored if noted.live and noted.is_reply), None)
    return answer is not None and has_request(change.connection, answer.message, stored[-1].message)


def _reopens(change: Change, first: Noted, turn: Turn) -> bool:
    """Whether a turn is the session's first again, perhaps reworded, and is more than a greeting."""
    [original] = originals(change.connection, first.message, first.message)
    before, after = (
        said(message["content"]).lower().split()[:COMPARED_WORDS]
        for message in (original.message, turn.message)
    )
    steps = SequenceMatcher(None, before, after, False).get_opcodes()
    common = [end - start for step, start, end, _, _ in steps if step == "equal"]
    # Changes in several places are likelier a new question of the same form, and a rewind would lose the old.
    return len(steps) - len(common) <= 1 and sum(common) >= max(3, 0.75 * max(len(before), len(after)))


def find_match(change: Change, history: Sequence[Turn]) -> Match | None:
    """Among all the user's sessions, at a cost that does not depend on how many there are."""
    matches = _matches(change, _with_same_start(change, history), history)
    if not any(_continues(match, history) for match in matches):
        others = _with_same_turns(change, history)
        if len(history) > PROBED_TURNS:
            others.update(map(session_of, unfinished(change.connection, chains_of(history))))
        matches += _matches(change, others - {match.session.id for match in matches}, history)

    def rank(match: Match) -> tuple[bool, int, bool]:
        return _continues(match, history), len(match.alignment.pairs), not match.replaced

    best = max(matches, key=lambda match: (rank(match), match.session.last_at), default=None)
    if best is None or not best.replaced:
        return best
    if sum(rank(match) == rank(best) for match in matches) > 1 and best.last_answer:
        return None  # nothing tells which of them was edited
    if (answer := best.last_answer) and answer.twins:
        change.connection.execute(
            turns.update().where(turns.c.id == answer.id).values(twins=answer.twins - 1)
        )
        return None  # another chat opened alike and got the same answer, and here it goes its own way
    return best


def _with_same_start(change: Change, history: Sequence[Turn]) -> set[int]:
    """The sessions that were sent most of this history, and those that stopped at its last reply."""
    found, asked, chains = set[int](), answered(history), chains_of(history)
    for place in range(len(history))[::-1][:PROBED_TURNS]:
        keys = list(messages_with_chain(change.connection, chains[place]))
        if keys and (place < asked or not found):
            found.update(map(session_of, keys))
        if found and (not asked or (keys and place < asked)):
            break
    return found


def _with_same_turns(change: Change, history: Sequence[Turn]) -> set[int]:
    """For a trimmed history: the sessions that have most of its latest turns."""
    votes, voters = Counter[int](), 0
    for turn in history[::-1][:PROBED_TURNS] if answered(history) else ():
        keys = list(messages_with_mark(change.connection, turn.mark))
        votes.update(dict.fromkeys(map(session_of, keys), 1))
        if (voters := voters + bool(keys)) == VOTING_TURNS:
            break
    return {session for session, _ in votes.most_common(CANDIDATES)}


def _matches(change: Change, candidates: set[int], history: Sequence[Turn]) -> list[Match]:
    found = []
    for id in candidates:
        session = fetch_one(change.connection, SessionRow, _OWN, {"id": id, "owner": change.user.id})
        stored = latest_turns(change.connection, id, len(history) + LOOK_BACK)
        if session and (alignment := align([noted.mark for noted in stored], history)):
            found.append(Match(session, stored, alignment))
    return [match for match in found if _is_same_chat(change, match, history)]


def _is_same_chat(change: Change, match: Match, history: Sequence[Turn]) -> bool:
    kept, known, pairs = alignment = match.alignment
    if match.last_answer:
        starts_late = pairs[-1][1] > pairs[-1][0]
        trusted = match.has_trimmed or not (starts_late and match.replaced)
        return trusted and len(pairs) > alignment.disputed
    # They share only an opening: a greeting, or examples that an application puts in every chat.
    if not kept == known == len(pairs):
        return False
    if known < len(history):
        return not match.replaced
    return len(match.replaced) <= 1 and change.now - match.session.last_at <= RETRY_WINDOW


def _continues(match: Match, history: Sequence[Turn]) -> bool:
    """Whether it is the plain case: the session is intact, and only the next request is new."""
    return not match.replaced and match.alignment.known >= answered(history)
