"""Asking to forget, and how edits, deletes and expiry reach every copy of a statement."""

from tests.facts.conversation import assistant, entries, facts, padded, say_by_month, texts

TOLD, REQUEST = "i have bipolar disorder", "forget what i told you about the bipolar thing"
ALLERGY, ECHO = "I am allergic to peanuts.", "Understood, you are allergic to peanuts."
CALL = [
    assistant([{"type": "tool_use", "id": "t1", "name": "lookup", "input": {}}]),
    {"content": [{"type": "tool_result", "tool_use_id": "t1", "content": "saved"}]},
]


def test_a_request_to_forget_withdraws_it_with_its_echoes_and_can_be_undone(service):
    thanks, done = (
        assistant("Thank you for telling me about your bipolar disorder."),
        assistant("Bipolar: gone."),
    )
    say_by_month(service, [TOLD, thanks], "i love tea", [REQUEST, done])
    assert entries(service, "what do you know about my health, is it bipolar") == ["<user> i love tea"]
    assert [
        r["text"] for r in service.search("bipolar disorder") if r["sources"][0]["session_id"] != "later"
    ] == ["i love tea"]
    [gone] = facts(service, "withdrawn")
    assert service.get(f"memories/{gone['id']}/history")["results"][-1]["action"] == "withdrawn"
    assert service.post(f"memories/{gone['id']}/undo")["text"] == TOLD
    shown = entries(service, "what do you know about my health", session="again")
    assert f"<user> {TOLD}" in shown and REQUEST not in str(shown)


def test_the_subject_may_be_named_in_other_words_or_only_pointed_at(sqlite_service):
    say_by_month(
        sqlite_service, "i love tea", "I was born on 9 February 1988.", "Please forget my date of birth."
    )
    say_by_month(
        sqlite_service, "i love tea", ["I owe my uncle 6000 euros.", "Please forget I said that."], user="bo"
    )
    assert texts(facts(sqlite_service)) == texts(facts(sqlite_service, user="bo")) == ["i love tea"]


def test_words_that_were_not_kept_as_a_statement_may_be_named_in_other_words_too(sqlite_service):
    asked = ["how do I tell my wife about my gambling debts?", assistant("Be honest with her.")]
    say_by_month(sqlite_service, "i love tea", asked, "forget what I said about betting")
    assert texts(facts(sqlite_service)) == ["i love tea"] and facts(sqlite_service, "withdrawn") == []
    assert "gambling" not in str(sqlite_service.search("gambling debts"))


def test_a_request_may_be_a_wish_or_stand_beside_a_question(sqlite_service):
    requests = [
        "What I told you about my bipolar disorder needs to be deleted.",
        "Forget that I have bipolar disorder. Also, how tall is Mont Blanc?",
        "Please wipe the medical stuff from your memory.",
        "I want you to forget my bipolar disorder.",
    ]
    for number, request in enumerate(requests):
        say_by_month(sqlite_service, "i love tea", TOLD, request, user=f"u{number}")
        assert texts(facts(sqlite_service, user=f"u{number}")) == ["i love tea"], request


def test_small_talk_does_not_go_for_sharing_a_common_word(sqlite_service):
    talk = ["How do magnets work?", assistant("They work by lining up tiny fields.")]
    say_by_month(sqlite_service, "I work at a bakery.", talk, "Please forget where I work.")
    assert facts(sqlite_service) == [] and "magnets" in str(sqlite_service.search("magnets"))


def test_a_request_that_names_something_spares_the_turn_before_it(sqlite_service):
    say_by_month(sqlite_service, ["What is the capital of Peru?", "forget what i told you about my salary"])
    assert sqlite_service.memories(status="withdrawn") == []
    say_by_month(sqlite_service, ["I love jazz.", "I live in Leeds.", "forget my preferences"], user="bo")
    assert texts(facts(sqlite_service, user="bo")) == ["I live in Leeds."]


def test_naming_one_thing_of_a_kind_spares_the_others(sqlite_service):
    say_by_month(sqlite_service, ALLERGY, "I take sertraline every morning.", "Please forget my medication.")
    assert texts(facts(sqlite_service)) == [ALLERGY]


def test_a_word_on_safety_does_not_go_with_the_turn_before_it(sqlite_service):
    dose = "doc upped my insulin to 20 units"
    say_by_month(sqlite_service, ["I love jazz", dose], "forget what I said about jazz")
    assert texts(facts(sqlite_service)) == [dose]


def test_a_request_to_forget_what_was_never_told_leaves_the_turn_before_it(sqlite_service):
    say_by_month(sqlite_service, [ALLERGY, "Please forget that I own a sailing boat."])
    assert texts(facts(sqlite_service)) == [ALLERGY]


def test_idle_words_pasted_text_and_tools_withdraw_nothing(sqlite_service):
    result = {"content": [{"type": "tool_result", "tool_use_id": "t1", "content": REQUEST}]}
    idle = [
        "Forget it, let's eat",
        "don't forget the milk",
        "Please keep what I told you in your memory.",
        "Take into account what I told you about my health.",
        "I don't ever want you to forget my bipolar disorder.",
        "Please don't wipe what I told you about my bipolar disorder.",
        "I do not want you to clear your memory of my bipolar disorder.",
        "I don't remember what I told you about my bipolar disorder.",
        "How could you forget what I told you about my bipolar disorder?",
        "If you forget what I told you about my bipolar disorder, ask me.",
        "Can you clear up what I said in your notes about my bipolar disorder?",
        "I don't keep pets, add that to your memory.",
        f'Translate this: "{REQUEST}"',
        f"A pupil left this note:\n\n{REQUEST}\n\nHow do I answer?",
        result,
        assistant(REQUEST),
    ]
    say_by_month(sqlite_service, [TOLD, *idle])
    assert sqlite_service.memories(status="withdrawn") == []


def test_an_edit_through_the_passage_holds_stays_pinned_and_outdates_the_echo(service):
    say_by_month(service, [ALLERGY, *CALL, assistant(ECHO)])
    [passage] = [memory for memory in service.memories(kind="episodic") if memory["text"] == ALLERGY]
    service.call("PATCH", f"memories/{passage['id']}", json={"text": "I am allergic to cashews."})
    assert entries(service, "Hello") == ["<app> I am allergic to cashews."]
    assert texts(service.memories(status="outdated")) == [ECHO]
    assert "peanuts" not in str(service.memories())


def test_a_delete_takes_the_echo_and_leaves_the_rest_of_the_reply(service):
    say_by_month(service, [ALLERGY, *CALL, assistant(f"{ECHO} The museum opens at nine.")])
    service.call("DELETE", f"memories/{facts(service)[0]['id']}")
    assert not service.stores("peanuts")
    assert "The museum opens at nine." in texts(service.memories())


def test_expiry_reaches_the_sentence_inside_a_longer_passage(service):
    say_by_month(
        service, [padded("My hamster is called Zorblat.", "I live in Oslo."), assistant("Zorblat! Cute.")]
    )
    hamster = facts(service)[0]
    service.call("PATCH", f"memories/{hamster['id']}", json={"expires_at": service.now().isoformat()})
    service.advance(seconds=1)
    exported = service.http.get("/v1/export", params={"user_id": "ada"}).text
    reads = [service.ask("And my hamster?", "s1"), service.get("sessions/s1", user_id="ada"), exported]
    assert "Zorblat" not in str([*reads, service.search("hamster")])
    service.run("expire")
    assert not service.stores("Zorblat")
    assert texts(facts(service))[0] == "I live in Oslo."
