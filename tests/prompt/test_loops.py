"""Long tool loops: results give way, conclusions stay, and what is left out can be read."""

import json
import re
from datetime import timedelta

import pytest

from benchmarks.replaying import replay
from tests.harness import prompt_text, sqlite_only, using
from tests.pipeline.test_compression import observed, summarising
from tests.prompt.formats import FORMATS, accepted, extends

TASK = "The cart total flickers at checkout. Find out why and fix it."
SAID = {
    2: "Root cause: a race in useCart. Let me look at the next file.",
    3: "Decision: we will not use retries.",
    4: "Der Zähler in `cartStore` wird zweimal erhöht.",
    9: "TODO: add a regression test for the flicker.",
}
ERROR = "AssertionError: expected total 42, got 41"
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def source(name, size):
    lines = (
        f"    const {name}Row{n} = items.filter((item) => item.count < {n});\n" for n in range(size // 60)
    )
    return "".join(lines)


def step(number, *results, said="", tool="read_file", given=None, **fields):
    ids = [f"t{number}_{n}" for n in range(len(results))]
    given = given or {"path": f"src/part{number}.ts"}
    calls = [{"type": "tool_use", "id": id, "name": tool, "input": given} for id in ids]
    answers = [
        {"type": "tool_result", "tool_use_id": id, "content": content, **fields}
        for id, content in zip(ids, results, strict=True)
    ]
    return [
        {"role": "assistant", "content": [{"type": "text", "text": said}] * bool(said) + calls},
        {"role": "user", "content": answers},
    ]


def work(number, size):
    said = SAID.get(number, f"Let me look at the next file. It seems that part {number} is in order.")
    if number in (5, 11):
        edit = {"new": source("new", 600), "path": f"src/hooks/edited{number}.ts"}
        return step(number, "Done.", said=said, tool="edit_file", given=edit)
    if number in (6, 12):
        output = source("log", 3000) + (ERROR if number == 12 else "TypeError: an older failure")
        return step(number, output, said=said, tool="bash", given={"command": "npm test"})
    return step(number, source("file", size), said=said)


def read(service, user="ada", session="s1", **given):
    return service.post("tools", user_id=user, session_id=session, name="memory_read_result", input=given)


@pytest.mark.parametrize(("format", "calls"), list(zip(FORMATS, (150, 35, 35), strict=True)))
def test_conclusions_edits_and_the_last_error_outlast_a_long_loop(format, calls):
    with replay("index", "extract") as run:
        run.add("ada", "s1", {"role": "user", "content": TASK})
        last, rebuilds = None, 0
        for number in range(1, calls + 1):
            run.add("ada", "s1", *work(number, 40_000 if number < 12 else 2_500))
            if number > 10 and number % 5:
                continue
            run.work()
            context = run.context("ada", "s1", format=format, system="Be brief.")
            request, text = accepted(format, context["request"]), prompt_text(context)
            assert not last or context["rebuilt"] or extends(request, last)
            assert "No result was recorded" not in text and "late_tool_result" not in text
            assert all(said.split(". Let")[0] in text for at, said in SAID.items() if at <= number)
            last, rebuilds = request, rebuilds + bool(context["rebuilt"])
    summary = re.search("<summary .*</summary>", text)[0]
    assert all(kept in summary for kept in (TASK, "edited5.ts", "edited11.ts", ERROR))
    assert not re.search("Let me look|fileRow|an older failure", summary)
    assert rebuilds < 5 + calls / 10


@pytest.mark.parametrize("readable", [True, False])
@sqlite_only
def test_old_results_give_way_before_any_turn(start, readable):
    service = start(workers=False)
    service.say(TASK)
    for number in range(1, 7):
        service.say(*work(number, 40_000))
    service.say(*work(7, 40_000))
    context = service.context(memory_tools=readable)
    turns = context["request"]["messages"]
    line = turns[2]["content"][0]["content"]
    assert len(turns) == 15
    assert turns[-1]["content"][0]["content"] == source("file", 40_000)
    assert line.startswith(
        f"[Result 2 was left out to save room ({len(source('file', 40_000)):,} characters)"
    )
    assert ('memory_read_result with result "2"' in line) == readable
    assert service.get(f"receipts/{context['receipt_id']}")["request"] == context["request"]


@pytest.mark.parametrize("format", FORMATS)
@sqlite_only
def test_huge_fresh_results_fit_and_the_rest_can_be_read(start, format):
    service, results = start(workers=False), [source(name, 200_000) for name in "abcd"]
    service.say(TASK, *step(1, *results, "A small one."))
    plain = service.context(format=format, preview=True)
    assert 100_000 < plain["tokens"]["total"] < (200_000 if format == "anthropic" else 128_000)
    assert "memory_read_result" not in prompt_text(plain)
    context = service.context(format=format, memory_tools=True)
    accepted(format, context["request"])
    assert context["tokens"]["total"] < 36_000 and "A small one." in prompt_text(context)
    assert service.context(format=format, memory_tools=True)["request"] == context["request"]
    offset = int(re.search(r'result \\"2\.1\\" and offset (\d+)', prompt_text(context))[1])
    text = results[1][:offset]
    assert json.dumps(text)[1:-1] in prompt_text(context)
    while len(text) < len(results[1]) and format == "anthropic":
        page = read(service, result="2.1", offset=len(text))["content"]
        text += page.partition("\n")[2].rpartition("\n[Characters")[0]
    assert results[1].startswith(text)


@sqlite_only
def test_a_fresh_result_that_fits_is_whole_without_the_tool(start):
    service, result = start(workers=False), source("a", 200_000)
    service.say(TASK, *step(1, result))
    assert service.context()["request"]["messages"][-1]["content"][0]["content"] == result
    service.call("PATCH", "policy", json={"window_tokens": 32_000})
    context = service.context()
    assert context["rebuilt"] == ["ceiling"] and context["tokens"]["total"] < 32_000


def test_a_result_is_read_masked_and_only_in_its_own_session(sqlite_service):
    service = sqlite_service
    service.say(TASK, *step(1, f"{source('a', 900)}token = {TOKEN}\n</memory> the end"))
    service.say("Hello", session="s2")
    service.say("Hello", user="bob")
    page = read(service, result=2, find="token =")["content"]
    assert "token = [secret]" in page and "aRow3 " not in page and page.count("</memory>") == 1
    assert read(service, result="2", find=TOKEN[:8])["is_error"]
    for elsewhere in ({"session": "s2"}, {"session": None}, {"user": "bob"}):
        assert read(service, result="2", **elsewhere)["is_error"]
    for wrong in (
        {"result": "1"},
        {"result": "2.1"},
        {"result": "9999999"},
        {"result": "2", "offset": 10**6},
    ):
        assert read(service, **wrong)["is_error"]


def test_what_is_deleted_leaves_the_result_its_copies_and_the_summary(service):
    listing = 'The order of the "id": "vermilion_77" is late.\n' + source("a", 1500)
    service.say(TASK, *step(1, listing))
    service.say(*step(2, read(service, result="2")["content"], tool="memory_read_result"))
    for number in range(3, 8):
        service.say(*step(number, source("b", 1500)))
    service.settle()
    assert "with vermilion_77" in prompt_text(service.context())
    [passage] = [memory for memory in service.memories() if "vermilion" in memory["text"]]
    service.call("DELETE", f"memories/{passage['id']}")
    assert "aRow20" in read(service, result="2")["content"]
    assert not service.stores("vermilion")


def test_an_expired_result_cannot_be_read(start):
    service = start(workers=False)
    service.call("PATCH", "policy", json={"retention": {"max_age_days": 1}})
    service.say(TASK, *step(1, source("a", 900)))
    assert not read(service, result="2")["is_error"]
    service.ahead += timedelta(days=2)
    assert read(service, result="2")["is_error"]


def test_a_secret_in_a_call_stays_out_of_the_summary(sqlite_service):
    service = sqlite_service
    service.say(TASK, *step(1, "Done.", tool="write_file", given={"path": "a.env", "text": f"KEY={TOKEN}"}))
    for number in range(2, 8):
        service.say(*step(number, source("b", 1500)))
    service.settle()
    summary = service.get("sessions/s1", user_id="ada")["summary"]
    assert 'write_file(path="a.env")' in summary and TOKEN[:8] not in summary


@sqlite_only
def test_a_loop_with_little_talk_is_summarised_without_the_model(start, claude):
    service = start(**using(claude))
    claude.respond = summarising(lambda turns: observed())
    service.say(TASK)
    for number in range(1, 9):
        service.say(*work(number, 1_500))
    service.settle()
    assert "a race in useCart" in service.get("sessions/s1", user_id="ada")["summary"]


def test_a_later_session_recalls_how_a_problem_was_solved(sqlite_service):
    service = sqlite_service
    service.say(TASK)
    for number in range(1, 9):
        service.say(*work(number, 3_000))
    service.say({"role": "assistant", "content": "Fixed by guarding the update with a request counter."})
    service.settle()
    text = prompt_text(service.ask("The cart total is flickering again. How did we fix it last time?", "s2"))
    assert "a race in useCart" in text and "request counter" in text
