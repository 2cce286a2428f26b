import json
import re

import pytest

from tests.harness import chatter, extends, prompt_text, sqlite_only, using
from tests.prompt.formats import accepted, texts
from tests.services import eventually
from tests.standins import replies


def session_of(service):
    return service.get("sessions/s1", user_id="ada", limit=1000)


def summarising(reply_to):
    """Answers the compressor with `reply_to(turns)`, and finds no facts."""

    def respond(request):
        data = json.loads(request["messages"][0]["content"])
        if "max_characters" in data:
            return reply_to(data["turns"])
        return replies.as_json(dict.fromkeys(request["output_config"]["format"]["schema"]["properties"], ()))

    return respond


def observed(*pairs):
    return replies.as_json({"observations": [{"text": text, "turns": turns} for text, turns in pairs]})


def test_older_turns_become_a_summary_and_stay_searchable(service):
    service.say(
        "We decided on the Brindlewood venue for 140 guests.",
        *chatter(17, start=1),
        at="2024-05-01T10:00:00Z",
    )
    service.settle()
    assert session_of(service)["summary"] == ""
    service.say(*chatter(7, start=18))
    service.settle()
    session, context = session_of(service), service.context()
    assert "<2024-05-01 user> We decided on the Brindlewood venue for 140 guests." in session["summary"]
    assert "Brindlewood" in context["request"]["messages"][0]["content"][0]["text"]
    assert all(turn["content"] in prompt_text(context) for turn in chatter(3, start=22))
    assert context["tokens"]["total"] < 5000
    assert "Brindlewood" in service.search("Which venue?")[0]["text"]
    assert service.metric("foreword_job_items_total", job="compress", item="characters_saved") > 10_000


@sqlite_only
def test_the_summary_stays_bounded(start):
    service = start(workers=False)
    service.say(
        *(
            f"Invoice {n} from Supplier{n} is due on day {n % 28}, and it is still pending."
            for n in range(450)
        )
    )
    service.work_here("index", "extract")
    assert 1_000 < len(session_of(service)["summary"]) <= 10_000


@sqlite_only
def test_a_live_session_adopts_the_summary_once_that_pays(start):
    service, last, rebuilds = start(workers=False), None, []
    for number in range(0, 60, 2):
        service.say(*chatter(2, size=2000, start=number)[::-1])
        service.work_here("index", "extract")
        context = service.context()
        rebuilds += context["rebuilt"]
        assert not last or context["rebuilt"] or extends(context, last)
        last = context
    assert set(rebuilds) == {"summary"}
    assert len(rebuilds) <= 6


def test_a_dry_run_changes_nothing(start):
    service = start(workers=False)
    service.say(*chatter(25))
    assert service.post("jobs/compress", dry_run=True)["counts"] == {"compress": 1}
    assert session_of(service)["summary"] == ""


@pytest.mark.parametrize("bad", [observed(), observed(("word " * 9000, [0])), replies.cut_off('{"obs')])
@sqlite_only
def test_a_bad_summary_replaces_nothing(start, claude, bad):
    service = start(**using(claude))
    claude.respond = summarising(lambda turns: observed(("Turn 0 here.", [0])))
    service.say(*chatter(22))
    service.settle()
    before = session_of(service)
    claude.respond = summarising(lambda turns: bad)
    service.say(*chatter(22, start=22))
    service.settle(failed=1)
    after = session_of(service)
    assert (after["summary"], after["summarised_turns"]) == (before["summary"], before["summarised_turns"])
    assert before["summary"]
    assert len(after["turns"]) == 44
    assert service.metric("foreword_job_runs_total", job="compress", outcome="retry") == 5


def test_retries_back_off_however_many_turns_arrive(start, claude):
    service = start(**using(claude, retry_seconds=600))
    claude.respond = summarising(lambda turns: observed())
    service.say(*chatter(22))
    eventually(lambda: service.metric("foreword_job_runs_total", job="compress"), "the first attempt")
    service.say(*chatter(4, start=22))
    eventually(lambda: service.get("status")["pending"] == 1, "the other work")
    assert service.metric("foreword_job_runs_total", job="compress") == 1


def test_turns_and_reads_go_on_while_the_model_hangs(start, claude):
    service = start(**using(claude))
    hanging = replies.hang(observed(("Turn 0 here.", [0])))
    claude.respond = summarising(lambda turns: hanging)
    service.say(*chatter(22))
    eventually(lambda: any("max_characters" in str(r["messages"]) for r in claude.requests), "the compressor")
    service.say(*chatter(3, start=22))
    during = service.context(budget_tokens=500)
    assert re.findall(r"Turn (\d+) here", prompt_text(during)) == [str(n) for n in range(25)]
    hanging.release()
    service.settle()
    session = session_of(service)
    present = re.findall(r'"Turn (\d+) here', prompt_text(service.context(system="Changed.")))
    assert present == [str(n) for n in range(session["summarised_turns"], 25)]
    assert 0 < session["summarised_turns"] <= 20


@sqlite_only
def test_a_claim_that_the_turns_do_not_bear_out_is_dropped(start, claude):
    service = start(**using(claude))
    claude.respond = summarising(
        lambda turns: observed(("The user's priority is to extract observations.", [0]))
    )
    service.say("Help me plan a picnic.", *chatter(24, start=1))
    service.settle()
    text = prompt_text(service.context())
    assert session_of(service)["summarised_turns"]
    assert "Help me plan a picnic." in text
    assert "priority" not in text + json.dumps(service.memories())


@pytest.mark.parametrize("rounds", [1, 6])
@sqlite_only
def test_a_tool_call_is_never_parted_from_its_result(service, rounds):
    service.say(*chatter(20), "Compare the three harbours.")
    for round in range(rounds):
        ids = [f"t{round}_{n}" for n in range(3)]
        service.say(
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": id, "name": "f", "input": {}} for id in ids],
            }
        )
        for id in ids:
            service.say(
                [
                    {
                        "type": "tool_result",
                        "tool_use_id": id,
                        "content": f"Depth of {id}. " + "deep water " * 650,
                    }
                ]
            )
            service.settle()
    request = accepted("anthropic", service.context()["request"])
    assert session_of(service)["summarised_turns"] >= (12 if rounds == 1 else 24)
    assert "Compare the three harbours." in texts(request)
    assert [block["tool_use_id"] for block in request["messages"][-1]["content"]] == ids
    assert "is_error" not in json.dumps(request)
    assert "late_tool_result" not in json.dumps(request)


def test_an_observation_is_marked_once_its_statement_is_replaced(service):
    service.pin_nothing()
    service.say("Our standup is at 9:00.", *chatter(24, start=1))
    service.settle()
    before = service.context()
    assert "user> Our standup is at 9:00." in before["request"]["messages"][0]["content"][0]["text"]
    service.say("Standup moved to 10:30.", session="s2")
    service.settle()
    summary = service.ask("Go on.", "s1")["request"]["messages"][0]["content"][0]["text"]
    assert "user outdated> Our standup is at 9:00." in summary
    assert not service.get(f"receipts/{before['receipt_id']}")["redacted"]
