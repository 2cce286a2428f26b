"""Conditions on time and metadata."""

import pytest

from tests.scopes.conftest import Person

HELD = {
    "a": {"rank": 1, "tags": ["travel", "food"], "source": {"app": "crm"}, "due": "2030-01-01"},
    "b": {"rank": 3.0, "tags": "travel", "due": "2030-01-01T09:00:00+10:00", "span": {"gte": 1}},
    "c": {"rank": [2, 9], "tags": ["work"], "due": 1_900_000_000, "or": "gold"},
    "d": {"rank": True, "due": "2030-13-45"},
}


@pytest.fixture(scope="module")
def tagged(shared):
    person = Person(shared)
    for name, metadata in HELD.items():
        person.remember(None, f"Trip {name}", metadata=metadata, kind="episodic")
    shared.settle()
    return person


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"rank": {"gte": 3}}, "bc"),
        ({"rank": {"gt": 3}}, "c"),
        ({"rank": {"gt": 2, "lt": 9}}, "b"),
        ({"rank": {"lte": 1}}, "a"),
        ({"rank": 3}, "b"),
        ({"rank": True}, "d"),
        ({"rank": {"in": [1, 9]}}, "ac"),
        ({"tags": "travel"}, "ab"),
        ({"tags": ["travel", "food"]}, "a"),
        ({"tags": "travel", "rank": {"gte": 2}}, "b"),
        ({"source": {"app": "crm"}}, "a"),
        ({"span": {"in": [{"gte": 1}]}}, "b"),
        ({"due": {"lt": "2030-01-01T00:00:00Z"}}, "b"),
        ({"due": {"gte": "2030-01-01"}}, "a"),
        ({"or": "gold"}, "c"),
        ({"absent": {"gte": 0}}, ""),
    ],
)
def test_a_condition_finds_its_matches_and_no_others(tagged, condition, expected):
    assert sorted(tagged.found("trip", metadata=condition)) == [f"Trip {name}" for name in expected]


@pytest.mark.parametrize(
    "fields",
    [
        {"metadata": {"OR": [{"rank": 1}, {"rank": 2}]}},
        {"metadata": {"and": [{"rank": 1}]}},
        {"metadata": {"rank": {"ne": 1}}},
        {"metadata": {"rank": {"$gte": 1}}},
        {"metadata": {"rank": {"gte": 1, "below": 4}}},
        {"metadata": {"rank": {"gte": "three"}}},
        {"metadata": {"rank": {"gte": 1, "lte": "2030-01-01"}}},
        {"metadata": {"rank": {"in": 3}}},
        {"since": "2024-02-01T00:00:00Z", "until": "2024-01-01T00:00:00Z"},
    ],
)
def test_what_is_not_understood_is_refused(tagged, fields):
    response = tagged.post("search", query="trip", **fields)
    assert response.status_code == 422
    assert next(iter(fields)) in response.text


def test_a_narrow_filter_finds_a_poor_match_among_many_good_ones(ada):
    day = "2024-03-01T{:02}:00:00Z".format
    reports = (f"Printer jam report {n}" for n in range(250))
    ada.say(None, *reports, at=day(9), metadata={"priority": 1, "tags": ["desk"]}, author="agent")
    ada.say(None, "I am allergic to peanuts.", at=day(12), metadata={"priority": 2, "tags": ["desk", "vip"]})

    for fields in (
        {"since": day(12), "until": day(12)},
        {"since": day(10)},
        {"metadata": {"priority": {"gt": 1}}},
        {"metadata": {"tags": "vip"}, "kinds": ["semantic"]},
    ):
        assert ada.found("printer jam report", **fields) == ["I am allergic to peanuts."], fields
    assert ada.found("peanuts", until=day(8)) == []


def test_messages_metadata_keeps_no_correction_from_its_statement_and_is_erased_with_them(ada):
    first = ada.say(None, "I am allergic to peanuts.", id="m", metadata={"ticket": "quokka"})
    ada.say(None, "I am allergic to peanuts.")
    ada.say(None, "I live in Leeds.", metadata={"ticket": 1})
    ada.say(None, "I live in York.", metadata={"ticket": 2})
    assert "user> I live in Leeds." not in ada.prompt(None)
    assert ada.service.stores("quokka")
    assert ada.post("erase", session_id=first, message_id="m").is_success
    assert not ada.service.stores("quokka")
    assert "peanuts" in ada.prompt(None)
