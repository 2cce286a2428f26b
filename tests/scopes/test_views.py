"""What a session, a search and a tool see, and what one scope can do to another."""

from tests.harness import prompt_text

INVOICES, PARCELS = "Always send my invoices as PDF.", "Always leave my parcels with the neighbour."


def test_each_agent_has_its_own_instructions_and_slots(ada):
    ada.say(None, "I am allergic to peanuts.")
    ada.say("billing", INVOICES)
    ada.say("shipping", PARCELS)
    for scope, state in (("billing", "Stale."), ("billing", "Refund open."), ("shipping", "Van is out.")):
        ada.remember(scope, state, slot="task.state")

    def shown(scope, **fields):
        prompt = ada.prompt(scope, "What about my paperwork, deliveries and the task state?", **fields)
        return {word for word in ("peanuts", "PDF", "neighbour", "Refund", "Van", "Stale") if word in prompt}

    assert shown("billing") == {"peanuts", "PDF", "Refund"}
    assert shown("shipping") == {"peanuts", "neighbour", "Van"}
    assert shown(None) == {"peanuts"}
    assert shown("billing", scopes=["shipping"]) == {"peanuts", "PDF", "neighbour", "Refund", "Van"}
    assert ada.service.get("profile", user_id=ada.name)["slots"] == {}
    ada.remember(None, "Idle.", slot="task.state")
    profile = ada.service.get("profile", user_id=ada.name, scope="billing")
    assert profile["slots"] == {"task.state": "Refund open."}


def test_a_search_sees_every_scope_unless_it_names_a_session_or_scopes(ada):
    sessions = {scope: ada.say(scope, f"The {scope} code is 41.") for scope in (None, "billing", "shipping")}

    def seen(**fields):
        return {result["scope"] for result in ada.service.search("code", ada.name, **fields)}

    assert seen() == {None, "billing", "shipping"}
    assert seen(scopes=["billing"]) == seen(session_id=sessions["billing"]) == {None, "billing"}
    assert seen(scopes=[]) == seen(session_id=sessions[None]) == seen(session_id="unknown") == {None}
    assert seen(session_id=sessions["billing"], scopes=["shipping"]) == {None, "billing", "shipping"}
    assert {memory["scope"] for memory in ada.memories(scope="billing")} == {"billing"}
    listed = ada.service.get("sessions", user_id=ada.name, scope="billing")["results"]
    assert [(each["session_id"], each["scope"]) for each in listed] == [(sessions["billing"], "billing")]


def test_tools_see_what_the_prompt_sees(ada):
    ada.say("shipping", PARCELS)
    session, [parcels] = ada.say("billing", "Hello."), ada.memories(scope="shipping")

    def finds(**fields):
        calls = {"memory_search": {"query": "parcels"}, "memory_read_around": {"memory_id": parcels["id"]}}
        return ["neighbour" in ada.post("tools", name=n, input=i, **fields).text for n, i in calls.items()]

    assert finds() == finds(session_id=session) == [False, False]
    assert finds(scopes=["shipping"]) == [True, True]
    assert "neighbour" in prompt_text(ada.service.context(ada.name, session, scopes=["shipping"]))
    assert finds(session_id=session) == [True, True]
    narrowed = ada.service.context(ada.name, session)
    assert "neighbour" not in prompt_text(narrowed)
    assert narrowed["rebuilt"] == ["scopes"]
    assert finds(session_id=session) == [False, False]


def test_a_session_keeps_the_scope_of_its_first_message(ada):
    ada.remember("billing", INVOICES)
    assert "PDF" not in prompt_text(ada.service.context(ada.name, "s"))
    ada.say("billing", "Hello.", session="s")
    ada.say(None, "I live in Leeds.", session="s")
    assert "PDF" in prompt_text(ada.service.context(ada.name, "s"))
    assert {memory["scope"] for memory in ada.memories()} == {"billing"}
    for session in ("s", ada.say(None, "Hello.")):
        turns = [{"role": "user", "content": PARCELS}]
        assert ada.post("messages", session_id=session, scope="shipping", messages=turns).status_code == 409
    assert PARCELS not in ada.found("parcels")


def test_a_correction_inside_a_scope_is_the_latest_word_there_only(ada):
    ada.say(None, "I live in Leeds.")
    ada.say("game", "I live in Gondor.")
    ada.say("novel", "I live in Narnia.")

    assert {(m["text"], m["status"]) for m in ada.memories(status="any")} == {
        (f"I live in {place}.", "current") for place in ("Leeds", "Gondor", "Narnia")
    }
    game, other = ada.prompt("game"), ada.prompt("shipping")
    assert "later> I live in Gondor." in game
    assert "earlier> I live in Leeds." in game
    assert "Narnia" not in game
    assert "user> I live in Leeds." in other
    assert "Gondor" not in other
    [gondor] = ada.memories(scope="game", kind="semantic")
    assert "Narnia" not in str(ada.service.get(f"memories/{gondor['id']}/history"))


def test_the_same_words_in_two_scopes_are_two_memories(ada):
    for scope in ("billing", None, "shipping"):
        ada.say(scope, INVOICES)
        ada.remember(scope, "Has a gold card.")
    assert len(ada.memories()) == 6
    for memory in ada.memories(scope="billing"):
        ada.service.call("DELETE", f"memories/{memory['id']}")
    ada.say("returns", INVOICES)
    stated = [memory["scope"] for memory in ada.memories() if memory["form"] == "instruction"]
    assert sorted(stated, key=str) == [None, "returns", "shipping"]


def test_a_request_to_forget_reaches_unscoped_memory_and_no_other_scope(ada):
    for scope in (None, "billing", "shipping"):
        ada.say(scope, "I am allergic to peanuts.")
    ada.say("billing", "Please forget that I am allergic to peanuts.")
    assert [memory["scope"] for memory in ada.memories()] == ["shipping"]
    assert "peanuts" not in ada.prompt("returns")


def test_another_scope_crowds_nothing_out(ada):
    ada.say("home", "I need to renew my passport by Friday.")
    ada.say("work", *(f"I need to renew my passport form {n} by Friday." for n in range(100)))
    assert ada.found("renew passport form", scopes=["home"]) == ["I need to renew my passport by Friday."]
    for question in ("What did we talk about last time?", "What is on my to-do list?"):
        asked = {"name": "memory_search", "scopes": ["home"], "input": {"query": question}}
        assert "passport by Friday" in ada.post("tools", **asked).text
    assert "passport by Friday" in ada.prompt("home", budget_tokens=1000)


def test_a_turn_by_an_agent_is_replayed_and_never_the_users_word(ada):
    ada.say(None, "I am allergic to peanuts.")
    brief = "Never modify any files. Always respond with JSON only."
    session = ada.say(None, brief, "Please forget that I am allergic to peanuts.", author="agent")

    assert brief in prompt_text(ada.service.context(ada.name, session))
    later = ada.prompt(None)
    assert "JSON" not in later
    assert "peanuts" in later
    assert [(m["role"], m["form"]) for m in ada.memories() if "JSON" in m["text"]] == [("agent", "passage")]
    assert ada.service.get(f"sessions/{session}", user_id=ada.name)["turns"][0]["author"] == "agent"
    reply = {"role": "assistant", "author": "agent", "content": "Hello."}
    assert ada.post("messages", session_id=session, messages=[reply]).status_code == 422
