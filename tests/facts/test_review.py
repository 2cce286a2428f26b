import json

from typer.testing import CliRunner

from foreword.cli import app
from tests.facts.conversation import claim, facts, prompt, reading, tell, texts, waiting
from tests.harness import KEY, using

SAID = "I swim on Fridays."
DOUBTED = claim(SAID, "I swim competitively on Fridays.")


def test_a_doubtful_claim_reaches_no_prompt_until_it_is_accepted(start, claude):
    claude.respond = lambda body: reading()
    service = start(**using(claude))
    tell(service, claude, SAID, DOUBTED, id="m1")
    [proposal] = waiting(service)
    assert (proposal["user_id"], proposal["type"], proposal["quote"]) == ("ada", "fact", SAID)
    assert proposal["sources"] == [{"session_id": "s1", "message_id": "m1"}]
    assert "competitively" not in prompt(service, "When do I swim?")
    assert facts(service) == []
    accepted = service.post(f"review/{proposal['id']}/accept")["memory"]
    assert (facts(service), waiting(service)) == ([accepted], [])
    assert (accepted["text"], accepted["quote"]) == (DOUBTED["text"], SAID)
    assert service.http.post(f"/v1/review/{proposal['id']}/accept").status_code == 404


def test_a_reviewers_wording_is_not_passed_off_as_the_users(modelled, claude):
    tell(modelled, claude, SAID, DOUBTED)
    modelled.post(f"review/{waiting(modelled)[0]['id']}/accept", text="Swims weekly.")
    tell(modelled, claude, SAID, DOUBTED, session="s2")
    assert [(m["text"], m["role"]) for m in facts(modelled)] == [("Swims weekly.", "app")]
    assert waiting(modelled) == []
    modelled.post("erase", user_id="ada", session_id="s1")
    assert facts(modelled) == []


def test_what_was_rejected_is_not_proposed_again_in_any_words(modelled, claude):
    tell(modelled, claude, SAID, DOUBTED)
    modelled.post(f"review/{waiting(modelled)[0]['id']}/reject")
    tell(modelled, claude, SAID, DOUBTED, claim(SAID, "I swim in races on Fridays."), session="s2")
    assert (facts(modelled), waiting(modelled)) == ([], [])


def test_deleting_a_fact_takes_the_proposals_that_quote_it(modelled, claude):
    tell(modelled, claude, f"{SAID} I keep bees.", claim(SAID), DOUBTED, claim("I keep bees."))
    assert len(waiting(modelled)) == 1
    modelled.call("DELETE", f"memories/{facts(modelled)[0]['id']}")
    assert not modelled.stores("Fridays")


def test_a_proposed_memory_waits_once(service):
    proposal = service.post("review", user_id="ada", text="Prefers aisle seats")
    assert service.post("review", user_id="ada", text="prefers aisle seats.") == proposal
    assert service.search("aisle seats") == []
    service.post(f"review/{proposal['id']}/accept")
    assert texts(service.search("aisle seats")) == ["Prefers aisle seats"]

    unwanted = {"user_id": "ada", "text": "Owes me money"}
    service.post(f"review/{service.post('review', **unwanted)['id']}/reject")
    assert service.http.post("/v1/review", json=unwanted).status_code == 409
    secret = unwanted | {"text": "The wifi password is tulip-4821"}
    assert service.http.post("/v1/review", json=secret).status_code == 422


def test_the_queue_is_paged_and_kept_to_the_keys_reach(service):
    ids = [service.post("review", user_id=user, text="Likes tea")["id"] for user in ("ada", "bo", "cy")]
    first = service.get("review", limit=2)
    rest = service.get("review", cursor=first["next_cursor"])
    assert [p["id"] for p in first["results"] + rest["results"]] == ids[::-1]
    assert [p["id"] for p in service.get("review", user_id="bo")["results"]] == [ids[1]]
    for headers, seen in [(service.key("other"), []), (service.key("default", "bo"), [ids[1]])]:
        assert [p["id"] for p in service.call("GET", "review", headers=headers)["results"]] == seen
        assert service.http.post(f"/v1/review/{ids[0]}/accept", headers=headers).status_code == 404
    reader = service.key("default", read_only=True)
    assert service.http.post(f"/v1/review/{ids[0]}/reject", headers=reader).status_code == 403


def test_the_command_line_lists_accepts_edits_and_rejects(sqlite_service):
    def review(*arguments):
        environment = {"FOREWORD_URL": sqlite_service.url, "FOREWORD_API_KEY": KEY}
        result = CliRunner().invoke(app, ["review", *arguments], env=environment, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    tea, cats, rain = (
        sqlite_service.post("review", user_id="ada", text=f"Likes {thing}")["id"]
        for thing in ("tea", "cats", "rain")
    )
    assert f"{tea}  ada  memory: Likes tea" in review("list", "--user", "ada")
    assert len(json.loads(review("list", "--json"))["results"]) == 3
    review("accept", tea)
    review("edit", cats, "Likes dogs")
    review("reject", rain)
    assert texts(facts(sqlite_service)) == ["Likes tea", "Likes dogs"]
    assert "Nothing is waiting" in review("list")


def test_a_proposal_expires_with_its_message_before_the_job_runs(modelled, claude):
    modelled.call("PUT", "retention", json={"max_age_days": 30})
    tell(modelled, claude, SAID, DOUBTED)
    [proposal] = waiting(modelled)
    modelled.stop_schedule()
    modelled.advance(days=31)
    assert waiting(modelled) == []
    assert modelled.http.post(f"/v1/review/{proposal['id']}/accept").status_code == 404
