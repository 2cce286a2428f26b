"""From a turn to its prompt, and from the prompt to each memory's fate."""

import re

import pytest
from playwright.sync_api import expect

from tests.facts.conversation import assistant
from tests.harness import chatter
from tests.inspector.steps import confirm, enter, press, rows
from tests.operations.test_isolation import held

KEY_PLACE = "The spare key is under the heron statue."
QUESTION = "Where is the spare key?"
RULES = " ".join(f"Rule {n} is to be kept." for n in range(700))


@pytest.fixture
def receipt(visit):
    return lambda context: visit(f"receipt?user=ada&id={context['receipt_id']}")


def noted(service, text):
    memory = service.remember(text, kind="episodic")
    service.settle()
    return memory["id"]


def tool(name):
    return {"name": name, "input_schema": {"type": "object"}}


def weather_loop(service):
    """Two parallel calls, answered in the other order."""
    calls = [
        {"type": "tool_use", "id": f"toolu_{city}", "name": "weather", "input": {"city": city}}
        for city in ("Oslo", "Cairo")
    ]
    results = [
        {"type": "tool_result", "tool_use_id": f"toolu_{city}", "content": sky}
        for city, sky in (("Cairo", "scorching"), ("Oslo", "sleet"))
    ]
    service.say(assistant(calls), {"content": results})


def test_a_session_reads_oldest_first_and_each_reply_leads_to_its_prompt(service, page, visit):
    for question in ("First question?", "Second question?"):
        context = service.ask(question, "s1")
        service.say(assistant("An answer."))
    visit("session?user=ada&id=s1")
    turns = page.locator(".turns li")
    expect(turns).to_contain_text(["First question", "An answer", "Second question", "An answer"])
    expect(turns.locator(".number")).to_have_text(["1", "2", "3", "4"])
    turns.last.get_by_role("link", name="Prompt behind this reply").click()
    expect(page).to_have_url(re.compile(context["receipt_id"]))
    page.get_by_role("link", name="s1, turn 3").click()
    expect(turns.nth(2)).to_be_focused()


def test_a_low_score_is_explained_and_what_is_pinned_is_never_called_dropped(service, page, receipt):
    service.remember("I keep a spare umbrella at the office.")
    for n in range(12):
        service.remember(f"Tool {n} went to the neighbours. " + "It took all day. " * 3 * n, kind="episodic")
    service.say(*chatter(4))  # a prompt with little else in it would take long shots
    service.settle()
    context = service.ask("What went to the neighbours?", "s1")
    receipt(context)
    enter(page, "Why was something left out?", "umbrella")
    expect(page.locator(".answers li")).to_contain_text(re.compile("Already there.*pinned block"))
    expect(rows(page, "umbrella").filter(has_text="Dropped")).to_have_count(0)
    candidates = service.get(f"receipts/{context['receipt_id']}")["candidates"]
    dropped = next(candidate for candidate in candidates if candidate["decision"] == "not_relevant")
    enter(page, "Why was something left out?", dropped["memory_id"])
    expect(page.locator(".answers li")).to_contain_text(re.compile(r"its length and tier it needed 0\.\d+"))


def test_any_memory_can_be_asked_about_as_things_stood(service, page, receipt):
    service.remember("Lisbon", slot="home")
    service.remember("Porto", slot="home")
    context = service.ask("Thanks!", "s1")
    service.remember("Braga", slot="home")
    receipt(context)
    for words, fate in (("lisbon", "had been replaced"), ("Porto", "pinned"), ("Braga", "not been stored")):
        enter(page, "Why was something left out?", words)
        expect(page.locator(".answers li").filter(has_text=words)).to_contain_text(fate)


def test_an_old_receipt_shows_the_text_that_the_model_saw(service, page, receipt):
    id = noted(service, KEY_PLACE)
    context = service.ask(QUESTION, "s1")
    service.call("PATCH", f"memories/{id}", json={"text": "The spare key is in the drawer."})
    receipt(context)
    expect(rows(page, "heron")).to_contain_text(re.compile("Shown.*since edited"))
    expect(page.locator("main")).not_to_contain_text("drawer")


def test_the_request_after_an_erasure_is_called_rebuilt(service, page, receipt):
    [first] = service.say("Good morning.")
    service.context()
    service.say(assistant("Morning."))
    service.post("erase", user_id="ada", session_id="s1", message_id=first)
    receipt(service.ask("Any news?", "s1"))
    expect(page.locator(".relation")).to_contain_text("It was rebuilt: an earlier turn changed")
    expect(page.locator(".relation")).not_to_contain_text("extends")


@pytest.mark.parametrize("format", ["anthropic", "openai-chat", "openai-responses"])
def test_a_tool_loop_keeps_its_candidates_and_pairs_results_with_calls(service, page, visit, receipt, format):
    noted(service, KEY_PLACE)
    service.ask(QUESTION, "s1", tools=[tool("weather")], format=format)
    weather_loop(service)
    receipt(service.context(tools=[tool("weather")], format=format))
    expect(rows(page, "heron")).to_contain_text("Shown")
    expect(page.get_by_text("chosen for turn 1")).to_be_visible()
    expect(page.locator(".zone").filter(has_text="sleet")).to_contain_text("Oslo")
    expect(page.locator(".zone").filter(has_text="scorching")).to_contain_text("Cairo")
    visit("session?user=ada&id=s1")
    expect(page.locator(".call")).to_have_text([re.compile("Oslo.*sleet"), re.compile("Cairo.*scorching")])


def test_a_cache_break_is_a_short_diff_at_its_true_place(service, page, receipt):
    def turn(system, *tools):
        receipt(service.ask("Go on.", "s1", system=system, tools=[*map(tool, tools)]))
        service.say(assistant("Done."))

    changed = RULES.replace("Rule 350", "Rule 358")
    turn(RULES, "weather")
    turn(changed, "weather")
    expect(page.locator(".diff del")).to_have_text("350")
    expect(page.locator(".diff ins")).to_have_text("358")
    assert len(page.locator(".diff").inner_text()) < 200
    turn(changed, "weather", "tides")
    expect(page.locator(".relation code")).to_have_text("tools.1")
    expect(page.locator(".diff ins")).to_contain_text("tides")
    expect(page.get_by_text("The cache expired")).to_have_count(0)
    service.advance(minutes=6)
    turn(changed, "weather", "tides")
    expect(page.locator(".caution")).to_contain_text(re.compile("The cache expired.*6 minutes"))


def test_a_memory_is_marked_helpful_or_wrong_on_the_spot(service, page, receipt):
    id = noted(service, KEY_PLACE)
    receipt(service.ask(QUESTION, "s1"))
    press(rows(page, "heron"), "Helpful")
    expect(rows(page, "heron")).to_contain_text("Marked helpful")
    page.reload()
    press(rows(page, "heron"), "Wrong")
    expect(page.get_by_role("dialog")).to_contain_text(KEY_PLACE)
    confirm(page, "Withdraw")
    actions = [event["action"] for event in service.get(f"memories/{id}/history")["results"]]
    assert actions == ["created", "helpful", "wrong", "withdrawn"]


def test_a_tried_question_gets_the_real_prompt_and_changes_nothing(service, page, visit):
    service.remember("Lisbon", slot="home")
    noted(service, KEY_PLACE)
    visit("trial?user=ada")
    before = held(service)
    enter(page, "Question", QUESTION)
    expect(page.locator(".zone")).to_contain_text(["Lisbon", "heron", QUESTION])
    expect(rows(page, "heron")).to_contain_text("Shown")
    tried = service.post("inspector/trial", user_id="ada", question=QUESTION)
    assert held(service) == before
    assert tried["request"] == service.ask(QUESTION, "new")["request"]
