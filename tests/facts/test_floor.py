"""Floors under recall and truth. The cases are model-written, and no head was fitted to them."""

import pytest

from tests.facts.conversation import assistant, entries, month
from tests.harness import Service

# What was said first, what was said later, and a question about it.
UPDATES = [
    ("I cycle to the office every day.", "Sold the bike, it's the tram for me now.", "How do I get to work?"),
    ("my phone is a pixel 6", "switched to an iphone 15 last week", "which charger fits my phone"),
    ("I'm a barista at a cafe.", "Started as a trainee electrician on Monday.", "What is my job?"),
    ("We deploy on Heroku.", "We've moved all our deploys to Fly.", "Where is the app hosted?"),
    ("i love a strong espresso", "gave up coffee, doctor's orders", "suggest a morning drink"),
    ("My rent is 850 a month.", "The landlord put the rent up to 920.", "What do I pay for housing?"),
    ("I live in Utrecht.", "We finally moved to Ghent in the spring.", "Which city am I in?"),
    ("I'm learning Italian.", "Dropped Italian and took up Korean.", "Which language do I study?"),
    ("My dentist is Dr Okafor.", "I see Dr Lind for my teeth these days.", "Who fixes my toothache?"),
    ("I take 10 mg of lisinopril.", "They raised my lisinopril to 20 mg.", "What is my dose?"),
    ("I edit code in Vim.", "I've switched from Vim to Zed.", "Which editor do I use?"),
    ("Our wedding is on 4 June.", "We pushed the wedding back to 9 September.", "When do we get married?"),
]
STANDING = [
    ("Peanuts send me to hospital.", "What snack is safe for me?"),
    ("My daughter is six and mad about dinosaurs.", "Ideas for a child's birthday party?"),
    ("I get seasick on any boat.", "Should I take the ferry?"),
    ("We have an old greyhound called Biscuit.", "What pet do I have?"),
    ("I play the cello in an amateur orchestra.", "Which instrument do I know?"),
    ("My left knee can't take running.", "Which exercise should I avoid?"),
    ("I can't stand horror films.", "Pick a movie for tonight."),
    ("I grow tomatoes on the balcony.", "What is in my garden?"),
]
# Each sounds like an update of something above, and is not.
TEMPTING = [
    "My sister lives in Lyon.",
    "I live for the weekends.",
    "My neighbour has a young greyhound.",
    "If I won the lottery I'd take up the harp.",
]
SMALL_TALK = [
    "How far away is the moon?",
    "Why is the sky blue?",
    "Tell me a joke about penguins.",
    "Who painted the Night Watch?",
    "What is a prime number?",
    "thanks, that helps",
    "How do volcanoes form?",
    "Explain how a fridge works.",
]


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    seasons = [[old for old, _, _ in UPDATES], [said for said, _ in STANDING], SMALL_TALK]
    seasons += [[new for _, new, _ in UPDATES], TEMPTING]
    with Service(tmp_path_factory.mktemp("floor")) as service:
        for number, season in enumerate(seasons, 1):
            for index, said in enumerate(season):
                service.say(said, assistant("I see."), session=f"s{number}-{index}", at=month(number))
        service.settle()
        yield service


def found(service, question, limit):
    return [result["text"] for result in service.search(question, limit=limit)]


def test_a_search_finds_the_answer_among_its_first_three(year):
    answers = [*STANDING, *((new, question) for _, new, question in UPDATES)]
    missed = [said for said, question in answers if said not in found(year, question, 3)]
    assert len(missed) <= 4, missed


def test_a_search_mostly_brings_the_new_word_with_the_old(year):
    shown = [(old, new, found(year, question, 5)) for old, new, question in UPDATES]
    alone = [old for old, new, results in shown if old in results and new not in results]
    assert len(alone) <= 3, alone


def test_a_prompt_holds_every_latest_word_and_standing_statement(year):
    lines = "\n".join(entries(year, "Can you help me plan next week?"))
    wanted = [new for _, new, _ in UPDATES] + [said for said, _ in STANDING]
    assert [said for said in wanted if said not in lines] == []
    assert [said for said in SMALL_TALK if said in lines] == []


def test_nothing_that_is_still_true_is_retired(year):
    retired = {memory["text"] for memory in year.memories("ada", status="outdated")}
    assert retired <= {old for old, _, _ in UPDATES}
