"""Extraction with a model that misbehaves."""

from tests.facts.conversation import assistant, claim, facts, prompt, reading, sent, tell, texts, waiting
from tests.services import eventually
from tests.standins import replies

UNFOUNDED = [
    (
        "Some say we should move to Kafka. I'm against it.",
        "Some say we should move to Kafka.",
        "We move to Kafka.",
    ),
    ("My boss thinks we need Jira. I disagree.", "we need Jira", "We need Jira."),
    ("What could I plant in a shady yard?", "I adore hostas.", "I adore hostas."),
    ("Should I go vegan?", "I go vegan", "I go vegan."),
    ("If I had a boat I would sail to Skye.", "I had a boat", "I had a boat."),
    (
        "My neighbour can't stand coriander.",
        "My neighbour can't stand coriander.",
        "I can't stand coriander.",
    ),
    ("I don't eat fish.", "I don't eat fish.", "I eat fish."),
    ("I have a daughter.", "I have a daughter.", "I have 3 daughters."),
    ("My password is tulip-4821.", "My password is tulip-4821.", "My password is tulip-4821."),
    ("Translate this email: I live in Oslo.", "I live in Oslo.", "I live in Oslo."),
]


def test_the_gate_turns_away_what_the_user_did_not_assert(modelled, claude):
    modelled.say(assistant("Hostas. I adore hostas."))
    for message, quote, text in UNFOUNDED:
        tell(modelled, claude, message, claim(quote, text))
    assert (facts(modelled), waiting(modelled)) == ([], [])
    assert modelled.metric("foreword_job_items_total", job="extract", item="rejections") == len(UNFOUNDED)


def test_nonsense_in_a_well_formed_answer_costs_no_good_claim(modelled, claude):
    good = claim("i keep BEES")
    odd = [good | {"message": 7}, good | {"message": -1}, claim(""), claim("I keep bees.", "I keep bees.\0")]
    tell(modelled, claude, "I keep bees.", *odd, good | {"contradicts": [-1, 99]}, good)
    assert texts(facts(modelled)) == ["I keep bees."]


def test_a_quote_is_widened_to_take_in_the_words_that_the_model_left_out(modelled, claude):
    tell(modelled, claude, "I work at Acme.", claim("I work at Acme."))
    tell(modelled, claude, "I work at Globex as well.", claim("I work at Globex"))
    assert texts(facts(modelled)) == ["I work at Acme.", "I work at Globex as well."]


def test_long_messages_are_read_in_several_calls(modelled, claude):
    said = ["I keep bees.", "I play the oboe."]
    claude.script(*(reading(claim(words)) for words in said))
    modelled.say(*(words + " What else is there to say?" * 300 for words in said))
    assert texts(facts(modelled)) == said


def test_a_paraphrase_is_shown_with_the_users_words(modelled, claude):
    tell(modelled, claude, "Well, I moved to York.", claim("I moved to York.", "The user lives in York."))
    [fact] = facts(modelled)
    assert (fact["text"], fact["quote"]) == ("The user lives in York.", "I moved to York.")
    assert 'The user lives in York. (their words: \\"I moved to York.\\")' in prompt(modelled, "Hello")


def test_earlier_turns_and_related_facts_are_sent_as_context(modelled, claude):
    tell(modelled, claude, "I live in York.", claim("I live in York."))
    modelled.say(assistant("Still there?"))
    tell(modelled, claude, "I live in Leeds now.", claim("I live in Leeds now.", contradicts=[0]))
    data = sent(claude.requests[-1])
    assert texts(data["known_facts"]) == ["I live in York."]
    assert texts(data["messages"][0]["earlier"]) == ["I live in York.", "Still there?"]
    assert (texts(facts(modelled)), waiting(modelled)) == (["I live in Leeds now."], [])


def test_a_contradiction_that_only_the_model_sees_waits_and_can_be_undone(modelled, claude):
    for user, first, second in [
        ("ada", "I play cello in the town orchestra.", "I also look after the orchestra's sheet music."),
        ("bo", "I grow tomatoes on the allotment.", "I keep hens on the allotment."),
    ]:
        tell(modelled, claude, first, claim(first), user=user)
        tell(modelled, claude, second, claim(second, contradicts=[0]), user=user)
        assert texts(facts(modelled, user=user)) == [first, second]
        [proposal] = waiting(modelled)
        assert (proposal["type"], proposal["text"]) == ("replacement", f'Replace "{first}" with "{second}"')
        newer = modelled.post(f"review/{proposal['id']}/accept")["memory"]
        assert set(texts(modelled.memories(user))) == {second}
        modelled.post(f"memories/{newer['id']}/undo")
        tell(modelled, claude, second, claim(second, contradicts=[0, 1]), user=user, session="s2")
        assert (modelled.memories(user, status="outdated"), waiting(modelled)) == ([], [])


def test_conversation_only_proposes_an_edge(modelled, claude):
    for said, source, type, target in [
        ("Ines and Tomas were both at the budget talk.", "Ines", "manages", "Tomas"),
        ("Priya owns the billing service.", "Priya", "owns", "billing service"),
    ]:
        edge = {"message": 0, "quote": said, "source": source, "type": type, "target": target}
        tell(modelled, claude, said, edges=[edge, edge | {"quote": "Never said.", "type": "likes"}])
    owns, manages = waiting(modelled)
    assert (manages["type"], manages["text"]) == ("edge", "Ines manages Tomas")
    assert modelled.get("graph", user_id="ada")["edges"] == []
    assert "manages" not in prompt(modelled, "Who is above Tomas, is it Ines?")
    modelled.post(f"review/{owns['id']}/accept")
    assert [edge["type"] for edge in modelled.get("graph", user_id="ada")["edges"]] == ["owns"]
    modelled.post("erase", user_id="ada", session_id="s1")
    assert (modelled.get("graph", user_id="ada")["edges"], waiting(modelled)) == ([], [])


def test_a_model_that_recovers_stores_the_fact_once(modelled, claude):
    claude.script(replies.cut_off('{"facts": [{"mess'), replies.refusal())
    tell(modelled, claude, "I keep bees.", claim("I keep bees."))
    claude.script(replies.http_error(529), replies.text("Sure! Here are the facts."))
    tell(modelled, claude, "I play the oboe.", claim("I play the oboe."))
    assert texts(facts(modelled)) == ["I keep bees.", "I play the oboe."]
    assert len(claude.requests) == 6


def test_a_model_that_never_recovers_leaves_a_failure_that_can_be_retried(modelled, claude):
    claude.respond = lambda body: replies.refusal()
    modelled.say("I keep bees.")
    modelled.settle(failed=1)
    assert modelled.get("status")["jobs"]["extract"]["failed"] == 1
    assert [memory["form"] for memory in modelled.search("bees")] == ["passage"]
    claude.respond = lambda body: reading(claim("I keep bees."))
    modelled.post("failures/retry")
    assert texts(facts(modelled)) == ["I keep bees."]


def test_what_is_erased_while_the_model_thinks_does_not_come_back(modelled, claude):
    for asked, erased in enumerate([{"session_id": "s1", "message_id": "m1"}, {}], 1):
        doubted = claim("I keep marmosets.", "I keep and sell marmosets.")
        claude.script(slow := replies.hang(reading(claim("I keep marmosets."), doubted)))
        modelled.say("I keep marmosets.", id=f"m{asked}")
        eventually(lambda asked=asked: len(claude.requests) == asked, "the model to be asked")
        modelled.post("erase", user_id="ada", **erased)
        slow.release()
        assert not modelled.stores("marmosets")
