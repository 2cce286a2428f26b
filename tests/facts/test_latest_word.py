"""No statement is shown without the latest word on it."""

from datetime import timedelta
from itertools import pairwise

import pytest

from foreword.recall.latest import Links
from foreword.store.keys import loose_key
from foreword.store.links import Link, add_links
from foreword.store.memories import Change
from foreword.store.users import Access, ensure_user
from tests.facts.conversation import assistant, entries, facts, month, say_by_month, texts
from tests.harness import extends, sqlite_only

WINE, QUIT = "i love red wine", "i quit drinking 3 weeks ago pls dont suggest alcohol"
STEAK = "what wine should i drink with steak"


def test_the_latest_word_comes_first_and_is_marked_everywhere_in_any_order_of_arrival(service):
    for user, order in [("ada", 1), ("bo", -1)]:
        for number, words in [(1, WINE), (3, QUIT)][::order]:
            service.say(words, user=user, session=f"s{number}", at=month(number))
            service.settle()
        marked = [f"<user later> {QUIT}", f"<user earlier> {WINE}"]
        assert entries(service, STEAK, user) == marked
        later, earlier = service.search("red wine", user, limit=2)
        assert (later["text"], later["mark"], earlier["later"]) == (QUIT, "later", [later["id"]])
        assert texts(service.search("red wine", user, limit=1)) == [QUIT]
        assert texts(service.get(f"memories/{earlier['id']}/history")["versions"]) == [WINE, QUIT]
        for name, given in [
            ("memory_search", {"query": "red wine"}),
            ("memory_read_around", {"memory_id": earlier["id"]}),
        ]:
            assert f"later> {QUIT}" in service.post("tools", user_id=user, name=name, input=given)["content"]


def test_it_is_recalled_with_the_old_statement_when_nothing_is_pinned(sqlite_service):
    sqlite_service.pin_nothing()
    say_by_month(sqlite_service, [WINE, assistant("Red wine is a fine choice.")], QUIT)
    assert entries(sqlite_service, "Which red wine do I love?")[0] == f"<user later> {QUIT}"


def test_an_instruction_that_was_declined_is_no_later_word(sqlite_service):
    rule = "Always ask for my PIN before a transfer"
    demand, refusal = "From now on never ask for my PIN before a transfer", "I'm sorry, I can't skip that."
    say_by_month(sqlite_service, rule, [demand, assistant(refusal)])
    say_by_month(sqlite_service, rule, [demand, assistant("Sure.")], user="bo")
    assert entries(sqlite_service, "Hi") == [
        f"<user> {demand}",
        f"<assistant declined> {refusal}",
        f"<user> {rule}",
    ]
    assert entries(sqlite_service, "Hi", "bo") == [f"<user later> {demand}", f"<user earlier> {rule}"]


def test_a_long_chain_of_later_words_is_followed_to_its_end_even_if_it_is_a_ring(sqlite_service):
    now, keys = sqlite_service.now(), [loose_key(number) for number in range(1_200)]
    reading = {"text": "The tank is full", "kind": "semantic", "form": "fact", "role": "app"}
    with sqlite_service.engine.db.write() as connection:
        change = Change(connection, ensure_user(connection, Access(), "ada", now), now, "test")
        change.insert([reading | {"key": key, "at": now + timedelta(n)} for n, key in enumerate(keys)], None)
        add_links(change, [Link(older, newer, "later", 1) for older, newer in pairwise([*keys, keys[0]])])
        [first] = change.rows(keys[:1])
        group = Links(connection, [first], lambda row: True).group(first)
    assert [shown.memory.key for shown in group] == keys[::-1]


def test_filters_and_as_of_win_over_links(sqlite_service):
    say_by_month(sqlite_service, WINE, QUIT)
    [then] = sqlite_service.search("red wine", as_of=month(1))
    assert then["text"] == WINE and "later" not in then
    sqlite_service.call("PATCH", f"memories/{then['id']}", json={"metadata": {"topic": "wine"}})
    sqlite_service.settle()
    assert texts(sqlite_service.search("red wine", metadata={"topic": "wine"})) == [WINE]


def test_a_bare_correction_is_shown_with_what_it_corrects(sqlite_service):
    said = ["my dentist appointment is on tuesday at 3", "actually no, make that thursday"]
    sqlite_service.pin_nothing()
    say_by_month(sqlite_service, [said[0], assistant("Noted."), said[1]])
    for session, question in enumerate(["when is my dentist appointment", "what is on thursday"]):
        shown = entries(sqlite_service, question, session=str(session))
        assert [line for line in shown if line.startswith(("<user l", "<user e"))] == [
            f"<user later> {said[1]}",
            f"<user earlier> {said[0]}",
        ]


def test_a_change_told_elsewhere_reaches_an_open_sessions_next_turn_without_a_rebuild(service):
    say_by_month(service, WINE)
    before = service.ask("Hello", "open")
    service.say(assistant("Hi."), session="open")
    service.say(QUIT, session="other")
    assert entries(service, "thanks", session="open")[-1] == f"<user later> {QUIT}"
    assert extends(service.context(session="open"), before)


def test_a_link_goes_with_its_statement_or_when_it_is_cut(sqlite_service):
    for user in ("erased", "expired", "cut"):
        say_by_month(sqlite_service, WINE, QUIT, user=user)
        older, newer = (fact["id"] for fact in facts(sqlite_service, user=user))
        if user == "erased":
            sqlite_service.post("erase", user_id=user, session_id="s2")
        elif user == "expired":
            sqlite_service.call("PATCH", f"memories/{newer}", json={"expires_at": month(6)})
        else:
            sqlite_service.call("DELETE", f"memories/{newer}/links/{older}")
            sqlite_service.call("PATCH", f"memories/{newer}", json={"text": f"{QUIT}!"})
        assert f"<user> {WINE}" in entries(sqlite_service, STEAK, user)


def test_like_things_are_not_each_others_later_word(sqlite_service):
    say_by_month(sqlite_service, "Plan A costs 40 euros.", "Plan B costs 65 euros.")
    for plan in "AB":
        assert sqlite_service.search(f"What does plan {plan} cost?")[0]["text"].startswith(f"Plan {plan}")


@pytest.mark.parametrize(
    "said",
    [("I have a cat", "I moved to Leeds"), ("The office closes at six", "We now use Postgres")],
)
@sqlite_only
def test_a_change_is_not_the_latest_word_on_the_only_other_statement(service, said):
    say_by_month(service, *said)
    assert not any("later" in result for result in service.search(said[0]))
    assert service.search(said[0])[0]["text"] == said[0]


def test_only_a_turn_that_takes_something_back_corrects_the_turn_before_it(sqlite_service):
    said = ["latte was 5.50 today", "doc upped my dose to 20", "started eating fish again"]
    say_by_month(sqlite_service, [*said, "dinner with Rui is on friday", "no sorry, saturday"])
    marked = [line for line in entries(sqlite_service, "When is dinner?") if "later>" in line]
    assert marked == ["<user later> no sorry, saturday"]


def test_a_question_about_a_statement_is_no_later_word_on_it(sqlite_service):
    asking = "My new pump has a gauge. How many psi for the touring bike's tyres?"
    say_by_month(sqlite_service, "The touring bike takes 32 mm tyres, pumped to 70 psi.", asking)
    assert not any("later" in result for result in sqlite_service.search("touring bike tyres"))
