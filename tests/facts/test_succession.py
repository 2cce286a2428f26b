"""Newer values replace older ones, and that can be undone."""

import random
from itertools import permutations

from tests.facts.conversation import assistant, facts, month, texts
from tests.harness import sqlite_only

STANDUP = ["Our standup is at 9:00.", "Standup moved to 10:30.", "Standup is now at 8:45."]
HOME = ["I live in York.", "I now live in Leeds.", "I live in Bath now."]
RENT = ["My rent is $900.", "My rent went up to $950.", "My rent is now $1,000."]


def say_in_order(service, user, dated):
    for number, words in dated:
        service.say(words, assistant(f"Noted. {words}"), user=user, session=f"s{number}", at=month(number))
        service.settle()


@sqlite_only
def test_only_the_latest_value_is_current_in_any_order_of_arrival(service):
    orders = list(permutations(range(3)))
    for case, (values, order) in enumerate(
        zip([STANDUP, HOME, RENT, RENT, HOME, STANDUP], orders, strict=True)
    ):
        user = f"user{case}"
        say_in_order(service, user, [((1, 3, 6)[n], values[n]) for n in order])
        assert set(texts(service.memories(user))) == {values[2], f"Noted. {values[2]}"}
        [fact] = facts(service, user=user)
        assert texts(service.get(f"memories/{fact['id']}/history")["versions"]) == values
        then = service.search(" ".join(values), user, as_of=month(4))
        assert {r["text"] for r in then if r["status"] == "current"} == {values[1], f"Noted. {values[1]}"}


def test_a_value_that_returns_is_a_new_statement_in_any_order(sqlite_service):
    there_and_back = ["I live in York now.", "I live in Leeds now.", "I live in York now."]
    for case, order in enumerate(permutations(enumerate(there_and_back, 1))):
        say_in_order(sqlite_service, f"user{case}", order)
        stored = facts(sqlite_service, "any", f"user{case}")
        assert [(m["text"], m["at"]) for m in stored] == [(w, month(n)) for n, w in sorted(order)]
        assert [m["status"] for m in stored] == ["outdated", "outdated", "current"]


def test_any_history_leaves_its_last_value_current(sqlite_service):
    for seed in range(4):
        rng, user = random.Random(seed), f"user{seed}"
        said = [(n, f"The gate fee is now ${rng.choice([5, 6, 7])}.") for n in range(1, 10)]
        for number, words in rng.sample(said, len(said)):
            sqlite_service.say(words, user=user, session=rng.choice("ab"), at=month(number))
        runs = [(month(n), words) for n, words in said if n == 1 or said[n - 2][1] != words]
        assert [(m["at"], m["text"]) for m in facts(sqlite_service, "any", user)] == runs
        assert texts(facts(sqlite_service, user=user)) == [said[-1][1]]
        current = sqlite_service.memories(user, kind="episodic")
        assert sorted(m["at"] for m in current) == [month(n) for n, _ in said if month(n) >= runs[-1][0]]


def test_turns_with_one_date_go_by_their_order(service):
    service.say("My rent is now $900.", "My rent is now $950.", "My rent is now $900.")
    assert [m["status"] for m in facts(service, "any")] == ["outdated", "outdated", "current"]


def test_an_echo_is_marked_even_if_it_comes_late_or_in_another_session(service):
    service.say(assistant("Your standup is at 9:00."), assistant("The shop opens at 9:00."), at=month(2))
    service.say(STANDUP[2], session="june", at=month(6))
    service.say(STANDUP[0], session="january", at=month(1))
    service.settle()
    service.say(assistant("Got it, standup at 9:00 every day."), session="january", at=month(1))
    service.settle()
    assert set(texts(service.memories())) == {STANDUP[2], "The shop opens at 9:00."}


def test_only_the_same_speaker_changes_a_fact(sqlite_service):
    sqlite_service.say("I live in York.", name="Ines")
    sqlite_service.say("I live in Leeds now.", name="Tomas")
    sqlite_service.say("I live in Bath.")
    sqlite_service.say("I live in Hull.", user="bo")
    assert len(facts(sqlite_service)) == 3


def test_when_unsure_both_stay(sqlite_service):
    said = ["I play cello in the town orchestra.", "I also look after the orchestra's sheet music."]
    said += ["I love hiking.", "I love sailing.", "My meeting is at 3pm.", "My meeting is at 5pm."]
    said += ["I live in Leeds.", "I moved to Marketing.", "I work at Acme.", "I joined Globex."]
    sqlite_service.say(*said)
    assert texts(facts(sqlite_service)) == said


def test_the_applications_memories_take_part(service):
    service.remember(HOME[0], at=month(1))
    service.say(HOME[1], at=month(2))
    assert texts(facts(service)) == [HOME[1]]
    service.remember(HOME[2], at=month(3))
    service.remember("The deadline is on Monday.", metadata={"project": "a"})
    service.remember("The deadline is now on Friday.", metadata={"project": "b"})
    assert texts(facts(service, "outdated")) == HOME[:2]


def test_a_rival_is_found_among_many_facts_that_share_its_words(sqlite_service):
    sqlite_service.say("The garden budget is $400.", at=month(1))
    others = [f"The {kind} {n} is ${n}." for n in range(30) for kind in ("garden lamp", "budget line")]
    sqlite_service.say(*others, at=month(2))
    sqlite_service.settle()
    sqlite_service.say("The garden budget is now $650.", at=month(3))
    assert texts(facts(sqlite_service, "outdated")) == ["The garden budget is $400."]


def test_a_replacement_is_undone_from_either_side_and_not_redone(service):
    for user, status in [("ada", "outdated"), ("bo", "current")]:
        say_in_order(service, user, [(1, HOME[0]), (3, HOME[1])])
        restored = service.post(f"memories/{facts(service, status, user)[0]['id']}/undo")
        assert (restored["text"], restored["form"], restored["status"]) == (HOME[0], "profile", "current")
        say_in_order(service, user, [(2, HOME[1]), (4, HOME[1])])
        assert service.memories(user, status="outdated") == []
        assert service.http.post(f"/v1/memories/{restored['id']}/undo").status_code == 409


def test_a_passage_stands_for_its_fact_in_an_undo(sqlite_service):
    for user, status in [("ada", "outdated"), ("bo", "current")]:
        say_in_order(sqlite_service, user, [(1, HOME[0]), (3, HOME[1])])
        listed = sqlite_service.memories(user, status=status, kind="episodic")
        [passage] = [memory for memory in listed if memory["role"] == "user"]
        assert sqlite_service.post(f"memories/{passage['id']}/undo")["text"] == HOME[0]
        assert sqlite_service.memories(user, status="outdated") == []


def test_undoing_a_slots_value_leaves_one_value(service):
    old = service.remember("York", slot="home_city")
    new = service.remember("Leeds", slot="home_city")
    assert service.post(f"memories/{new['id']}/undo")["id"] == old["id"]
    assert texts(service.memories()) == ["York"]


def test_erasing_the_newer_statement_brings_the_older_back(service):
    say_in_order(service, "ada", [(1, RENT[0]), (3, RENT[1])])
    service.post("erase", user_id="ada", session_id="s3")
    assert texts(facts(service)) == [RENT[0]]
    assert service.memories(status="outdated") == []


def test_the_plain_replacements(sqlite_service):
    pairs = [
        ("I love coffee.", "I don't like coffee anymore."),
        ("I work at Acme.", "I joined Globex as a data engineer."),
    ]
    pairs += [("[Mon 09:00] Our standup is at 9:00.", "[Tue 2026-05-05 08:14 CEST] Standup moved to 10:30.")]
    for number, (older, newer) in enumerate(pairs):
        sqlite_service.say(older, newer, user=str(number))
        assert [m["status"] for m in facts(sqlite_service, "any", str(number))] == ["outdated", "current"]


def test_an_undone_replacement_is_not_redone_by_an_edit(sqlite_service):
    say_in_order(sqlite_service, "ada", [(1, HOME[0]), (3, HOME[1])])
    older = sqlite_service.post(f"memories/{facts(sqlite_service)[0]['id']}/undo")
    sqlite_service.call("PATCH", f"memories/{older['id']}", json={"text": "I live in Ripon."})
    assert texts(facts(sqlite_service)) == ["I live in Ripon.", HOME[1]]
