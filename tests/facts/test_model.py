"""Extraction with a model that misbehaves."""

from tests.facts.conversation import assistant, claim, facts, prompt, reading, sent, tell, texts, waiting
from tests.services import eventually
from tests.standins import replies

UNFOUNDED = [
    ("What could I plant in a shady yard?", "I adore hostas."),
    ("Translate this email: I live in Oslo.", "I live in Oslo."),
    ("What is a marmoset?", ""),
]


def test_a_quote_that_is_not_in_the_users_own_voice_is_turned_away(modelled, claude):
    modelled.say(assistant("Hostas. I adore hostas."))
    for message, quote in UNFOUNDED:
        tell(modelled, claude, message, claim(quote))
    assert (facts(modelled), waiting(modelled)) == ([], [])
    assert modelled.metric("foreword_job_items_total", job="extract", item="rejections") == len(UNFOUNDED)


def test_nonsense_in_a_well_formed_answer_costs_no_good_claim(modelled, claude):
    good, said = claim("WHICH flowers suit my bees"), "Which flowers suit my bees?"
    odd = [good | {"message": 7}, good | {"message": -1}, claim(""), claim("bees\0")]
    tell(modelled, claude, said, *odd, good | {"contradicts": [-1, 99]}, good)
    assert texts(facts(modelled)) == [said]


def test_a_quote_is_widened_to_take_in_the_words_that_the_model_left_out(modelled, claude):
    tell(modelled, claude, "I work at Acme.", claim("I work at Acme."))
    tell(modelled, claude, "I work at Globex as well.", claim("I work at Globex"))
    assert texts(facts(modelled)) == ["I work at Acme.", "I work at Globex as well."]


def test_long_messages_are_read_in_several_calls(modelled, claude):
    said = ["I keep bees.", "I play the oboe."]
    claude.respond = lambda body: reading(*map(claim, said))  # the calls come in either order
    modelled.say(*(words + " What else is there to say?" * 300 for words in said))
    assert texts(facts(modelled)) == said
    assert [len(sent(request)["messages"]) for request in claude.requests] == [1, 1]


def test_only_the_users_whole_words_are_stored_whatever_the_model_claims(modelled, claude):
    said = ["Ich bin nicht allergisch gegen Nüsse.", "Some say we should move to Kafka. I'm against it."]
    tell(
        modelled,
        claude,
        said[0],
        claim("allergisch gegen Nüsse") | {"text": "Ich bin allergisch gegen Nüsse."},
    )
    tell(
        modelled, claude, said[1], claim("Some say we should move to Kafka.") | {"text": "We move to Kafka."}
    )
    assert (texts(facts(modelled)), waiting(modelled)) == (said, [])


def test_earlier_turns_and_related_facts_are_sent_as_context(modelled, claude):
    tell(modelled, claude, "I live in York.", claim("I live in York."))
    modelled.say(assistant("Still there?"))
    # In words that no rule reads, or linking could retire the older fact before the model is asked.
    tell(modelled, claude, "Leeds is where I live.", claim("Leeds is where I live.", contradicts=[0]))
    data = sent(claude.requests[-1])
    assert texts(data["known_facts"]) == ["I live in York."]
    assert texts(data["messages"][0]["earlier"]) == ["I live in York.", "Still there?"]
    assert (texts(facts(modelled)), waiting(modelled)) == (["Leeds is where I live."], [])


def test_the_models_replacement_applies_at_once_and_can_be_undone(modelled, claude):
    first, second = "my manager is priya", "reorg again ugh, i report to dmitri now"
    modelled.say("I love rhubarb.", "I have two cats.")
    modelled.settle()  # or the call about these could take the reply that is scripted next
    tell(modelled, claude, first, claim(first))

    def answer(body):
        return reading(claim(second, contradicts=[texts(sent(body)["known_facts"]).index(first)]))

    claude.respond = answer
    modelled.say(second, session="s2")
    [older] = facts(modelled, "outdated")
    assert (older["text"], waiting(modelled)) == (first, [])
    modelled.post(f"memories/{older['id']}/undo")
    modelled.say(second, session="s3")
    assert facts(modelled, "outdated") == []


def test_an_addition_replaces_nothing_whatever_the_model_says(modelled, claude):
    said = ["I play cello in the town orchestra.", "I also look after the orchestra's sheet music."]
    tell(modelled, claude, said[0], claim(said[0]))
    tell(modelled, claude, said[1], claim(said[1], contradicts=[0]))
    assert texts(facts(modelled)) == said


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
    assert texts(modelled.search("bees")) == ["I keep bees."]
    claude.respond = lambda body: reading(claim("I keep bees."))
    modelled.post("failures/retry")
    assert texts(facts(modelled)) == ["I keep bees."]


def test_what_is_erased_while_the_model_thinks_does_not_come_back(modelled, claude):
    for asked, erased in enumerate([{"session_id": "s1", "message_id": "m1"}, {}], 1):
        claude.script(slow := replies.hang(reading(claim("I keep marmosets."))))
        modelled.say("I keep marmosets.", id=f"m{asked}")
        eventually(lambda asked=asked: len(claude.requests) == asked, "the model to be asked")
        modelled.post("erase", user_id="ada", **erased)
        slow.release()
        assert not modelled.stores("marmosets")


def test_an_accepted_edge_stays_in_the_scope_of_its_message(modelled, claude):
    said = "Ines manages Tomas."
    edge = {"message": 0, "quote": said, "source": "Ines", "type": "manages", "target": "Tomas"}
    tell(modelled, claude, said, edges=[edge], scope="work")
    [proposal] = waiting(modelled)
    modelled.post(f"review/{proposal['id']}/accept")

    for scope in ("work", "home"):
        call = {"user_id": "ada", "scopes": [scope], "name": "memory_graph", "input": {"entity": "Ines"}}
        key = modelled.key("default", scope=scope)
        for shown in (
            modelled.http.post("/v1/tools", json=call),
            modelled.http.get("/v1/graph?user_id=ada", headers=key),
            modelled.http.get("/v1/export?user_id=ada", headers=key),
        ):
            assert ("manages" in shown.text) == (scope == "work"), shown.text
