from datetime import date

import pytest

from foreword.text.dates import periods
from tests.harness import prompt_text

EVENING = "2026-03-31T21:15:00-07:00"


def test_a_message_is_dated_on_its_speakers_clock(service):
    service.say("I handed in my notice at the bakery today.", at=EVENING)
    service.settle()
    prompt = prompt_text(service.ask("When did I hand in my notice at the bakery?", "later"))
    assert "<2026-03-31 user" in prompt and "2026-04-01" not in prompt
    assert service.memories()[-1]["at"] == "2026-04-01T04:15:00Z"
    assert EVENING in service.http.get("/v1/export", params={"user_id": "ada"}).text


def test_yesterday_counts_on_the_askers_clock(sqlite_service):
    sqlite_service.say(
        "A heron stood in the canal by the old mill.", session="a", at="2026-03-30T10:00:00-07:00"
    )
    sqlite_service.say(
        "Two kestrels hovered over the allotments.", session="b", at="2026-03-31T10:00:00-07:00"
    )
    sqlite_service.settle()
    results = sqlite_service.search("Which birds were there yesterday?", at=EVENING, explain=True)
    then = {result["text"].split()[1]: result["explain"].get("happened_then", 0) for result in results}
    assert then["heron"] > then["kestrels"]


@pytest.mark.parametrize("text", ["This may take a while", "Option 1 may be better"])
def test_the_verb_may_is_no_date(text):
    assert periods(text, date(2026, 3, 1)) == []


@pytest.mark.parametrize(
    "text", ["on 3 may we leave", "it was in may somewhere", "1 May suits me", "may 5 works"]
)
def test_the_month_may_is(text):
    assert [period.first.month for period in periods(text, date(2026, 6, 1))] == [5]
