"""Recall fits the kind of question, here with nothing pinned."""

from datetime import timedelta

import pytest

from tests.facts.conversation import assistant, entries


@pytest.fixture
def service(sqlite_service):
    sqlite_service.pin_nothing()
    return sqlite_service


def tell(service, *said, days_ago=3):
    for number, words in enumerate(said):
        at = service.now() - timedelta(days=days_ago, minutes=len(said) - number)
        service.say(words, session=f"{days_ago}.{number}", at=at.isoformat())
    service.settle()


def test_a_total_gets_everything_on_its_subject_and_says_when_that_does_not_fit(service):
    coffees = [f"Spent ${3 + n / 10:.2f} on a coffee this morning." for n in range(70)]
    tell(service, *coffees)
    assert len(entries(service, "How much did I spend on coffee in total?")) == len(coffees)
    assert "More was found" in str(service.ask("How much did I spend on coffee?", "small", budget_tokens=600))


def test_an_agenda_gets_the_open_items(service):
    open_items = ["I need to renew my passport.", "remind me to call the plumber on friday"]
    tell(service, *open_items, "I have to file the tax return.", "filed the tax return, thats done")
    shown = str(entries(service, "what's left to do?"))
    assert all(item in shown for item in open_items)
    assert "<user> I have to file" not in shown


def test_an_agenda_that_is_cut_short_says_so(service, monkeypatch):
    tell(
        service,
        "I need to renew my passport.",
        "remind me to call the plumber",
        "I have to file the tax return.",
    )
    assert "More was found" not in str(service.ask("what's left to do?", "whole"))
    monkeypatch.setattr("foreword.recall.wants.TASKS", 2)
    assert "More was found" in str(service.ask("what's left to do?", "cut"))


def test_a_long_shot_is_never_a_bare_question_or_an_empty_reply(service):
    tell(service, "Where do I work?", "I drive a grey Skoda.")
    service.say("Noted.", role="assistant", session="replied")
    service.settle()
    assert entries(service, "What car do I have?") == ["<user> I drive a grey Skoda."]


def test_a_recap_gets_the_periods_talk(service):
    tell(service, "How do glaciers move downhill?", days_ago=1)
    tell(service, "Who painted the Night Watch?", days_ago=9)
    assert entries(service, "What did we talk about yesterday?") == ["<user> How do glaciers move downhill?"]


def test_a_recommendation_gets_the_tastes_and_small_talk_nothing(service):
    tell(service, "can't stand horror, too jumpy", "anything with Tilda Swinton in it works for me")
    assert len(entries(service, "Can you suggest a film for tonight?")) == 2
    assert entries(service, "thanks, that's great", session="chat") == []


def test_scheduled_polls_fold_into_one(service):
    tell(
        service, *(f"Heartbeat at 09:{n:02}. Check the inbox and report anything urgent." for n in range(25))
    )
    [line] = entries(service, "Heartbeat at 10:00. Check the inbox and report anything urgent.")
    assert line.startswith("<user repeated>")


def test_a_question_asked_again_gets_its_answer_and_not_the_earlier_asking(service):
    tell(service, "I drive a Volvo.")
    service.say("What car do I drive?", assistant("Let me think."), session="before")
    assert entries(service, "What car do I drive?") == ["<user> I drive a Volvo."]


def test_when_room_is_short_safety_identity_and_instructions_come_first(sqlite_service):
    first = ["im allergic to penicillin", "My name is Ada.", "Always answer in French."]
    tell(sqlite_service, *first, days_ago=9)
    tell(sqlite_service, *(f"I love playing sonata number {n} on winter evenings." for n in range(30)))
    shown = str(entries(sqlite_service, "Hello", budget_tokens=700))
    assert all(words in shown for words in first)
