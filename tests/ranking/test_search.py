import math

import pytest

from foreword.recall.ranker import RELEVANT
from tests.facts.conversation import assistant
from tests.harness import Service

NOTES = ["The spare key is under the blue pot.", "Our standup is at 9:00.", "The car needs new tyres."]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("ranking")) as service:
        service.pin_nothing()
        yield service


@pytest.fixture
def ada(shared, request):
    """The shared service, as a user of this test's own."""

    class Ada:
        user = request.node.name

        def notes(self, *texts):
            for text in texts:
                shared.remember(text, self.user)
            shared.settle()

        def say(self, *messages, session="old", **fields):
            shared.say(*messages, user=self.user, session=session, **fields)
            shared.settle()

        def search(self, query, **fields):
            return shared.search(query, self.user, **fields)

        def best(self, query, **fields):
            return self.search(query, **fields)[0]["text"]

        def relevant(self, query):
            return [result["text"] for result in self.search(query) if result["score"] >= RELEVANT]

        def recalled(self, turn, session):
            return str(shared.ask(turn, session, self.user)["request"]["messages"][-1])

    return Ada()


def test_in_a_tiny_store_only_the_right_note_is_relevant(ada):
    ada.notes(*NOTES)
    assert ada.relevant("Where is the spare key?") == [NOTES[0]]
    for turn in [
        "thanks!",
        "Great, sounds good",
        "What is the capital of Mongolia?",
        "Write a haiku",
        "?",
        "👍",
    ]:
        assert ada.relevant(turn) == [], turn


def test_a_note_holds_its_own_among_passages(ada):
    ada.say("I lost my key last year.", "My piano has a sticky key.", "We keep a spare blanket in the car.")
    ada.notes(NOTES[0])
    assert ada.best("Where is the spare key?") == NOTES[0]


def test_scripts_without_spaces_are_searched_by_keyword(ada):
    wanted = {"花盆": "备用钥匙放在蓝色花盆下面", "予約": "会議室の予約は火曜日です"}
    others = [
        f"{text} {n}" for n in range(16) for text in ("我每天早上喝绿茶", "明日は雨が降ります", "Shelf")
    ]
    ada.notes(*others, *wanted.values())
    assert {query: ada.best(query) for query in wanted} == wanted


@pytest.mark.parametrize("query", ["ZX-4417", "where is order zx4417?", "4417"])
def test_an_exact_code_beats_its_lookalikes(ada, query):
    ada.say(*(f"Order ZX-{4400 + n} has shipped." for n in range(120)))
    assert ada.best(query) == "Order ZX-4417 has shipped."


def test_yesterday_counts_from_the_day_it_was_said(ada):
    ada.say("The boiler was serviced yesterday.", at="2024-03-01T09:00:00Z")
    ada.say("The gutters were cleared yesterday.", session="a", at="2024-03-20T09:00:00Z")
    ada.say("The chimney was swept yesterday.", session="b", at="2023-02-10T09:00:00Z")
    first = ada.search("What happened in February 2024?")[0]
    assert (first["text"], first["at"][:10]) == ("The boiler was serviced yesterday.", "2024-03-01")


def test_a_date_in_the_question_counts_from_when_it_is_asked(ada):
    for day, place in [("03-12", "the lake"), ("05-28", "the coast"), ("06-11", "the forest")]:
        ada.say(f"We went hiking at {place}.", session=day, at=f"2024-{day}T18:00:00Z")
    assert "lake" in ada.best("Where did we hike last March?", at="2024-06-13T09:00:00Z")
    assert "coast" in ada.best("Where did we hike two weeks ago?", at="2024-06-13T09:00:00Z")


def test_a_reply_is_found_through_its_question(ada):
    ada.say(assistant("What is your cat called?"), "Biscuit, since she was tiny.")
    ada.say("Marmalade, since breakfast.", session="other")
    texts = [result["text"] for result in ada.search("What is my cat's name?")]
    assert texts.index("Biscuit, since she was tiny.") < texts.index("Marmalade, since breakfast.")


def test_a_named_speaker_is_preferred(ada):
    ada.say(
        {"name": "Ines", "content": "I play the oboe, Tomas."}, {"name": "Tomas", "content": "I play drums."}
    )
    assert ada.best("What does Tomas play?") == "I play drums."
    assert "oboe" in ada.best("What does Ines play?")


def test_the_end_of_a_long_reply_is_as_findable_as_its_start(ada):
    filler = " ".join(
        f"Step {n} is to review the plan with the team and note any concerns." for n in range(200)
    )
    ada.say("How do I move house?", assistant(f"Book the ferry early. {filler} Lastly, defrost the freezer."))
    assert "ferry" in ada.relevant("What did you say about the ferry?")[0]
    assert "freezer" in ada.relevant("What did you say about the freezer?")[0]


def test_the_later_of_two_near_repeats_comes_first(ada):
    ada.say("The parking bay is 4411.", session="a", at="2024-01-05T09:00:00Z")
    ada.say("The parking bay is 9062.", session="b", at="2024-04-05T09:00:00Z")
    assert "9062" in ada.best("Which is the parking bay?")


def test_having_asked_before_does_not_hide_the_answer(ada):
    ada.notes(*NOTES)
    for session in "abc":
        ada.say("Where is the spare key?", session=session)
    assert ada.relevant("Where is the spare key?")[0] == NOTES[0]


def test_a_follow_up_recalls_through_earlier_turns_and_thanks_does_not(ada):
    ada.say("The blue bicycle has a flat tyre.")
    ada.say("Soup again for lunch.", session="latest")
    ada.say("Let us talk about the bicycles.", assistant("The red bicycle is fine."), session="follow")
    assert "flat tyre" not in ada.recalled("thanks!", "follow")
    ada.say(assistant("I can check any bicycle."), session="follow")
    assert "flat tyre" in ada.recalled("and the other one?", "follow")
    assert "flat tyre" not in ada.recalled("and the other one?", "fresh")


@pytest.mark.parametrize("turn", ["Where do I park?", "And where do I park?"])
def test_a_short_question_may_change_the_subject(ada, turn):
    ada.say("Bay 12 is where the van gets parked.")
    ada.say("Sourdough needs a lively starter and a hot oven.", session="baking")
    ada.say("How do I bake sourdough?", assistant("Feed the starter, then heat the oven."), session="now")
    assert "Bay 12" in ada.recalled(turn, "now")


def test_a_huge_query_is_read_at_both_ends(ada):
    ada.notes(*NOTES)
    assert ada.best("so " * 30_000 + "where is the spare key?") == NOTES[0]


def test_an_explanation_adds_up_to_the_score(ada):
    ada.notes(*NOTES)
    for result in ada.search("When is the standup?", explain=True):
        parts = result["explain"]
        answerable = parts.pop("answerable")
        assert result["score"] == pytest.approx(answerable / (1 + math.exp(-sum(parts.values()))), abs=0.002)


def test_an_edited_memory_is_ranked_by_its_new_words_though_it_was_just_searched(ada, shared):
    ada.notes(*NOTES)
    [key] = ada.search("Where is the spare key?", limit=1)
    shared.call("PATCH", f"memories/{key['id']}", json={"text": "The piano tuner comes in May."})
    shared.settle()
    [tuner] = ada.search("When is the piano tuned?", limit=1)
    assert tuner["id"] == key["id"] and tuner["score"] > 0.5
