from tests.facts.conversation import claim, facts, tell, texts, waiting
from tests.harness import KEY

SAID = "Priya owns the billing service."
EDGE = {"message": 0, "quote": SAID, "source": "Priya", "type": "owns", "target": "billing service"}


def test_an_edge_that_was_rejected_is_not_proposed_again(modelled, claude):
    tell(modelled, claude, SAID, edges=[EDGE])
    modelled.post(f"review/{waiting(modelled)[0]['id']}/reject")
    tell(modelled, claude, SAID, edges=[EDGE], session="s2")
    assert waiting(modelled) == []


def test_deleting_a_fact_takes_the_proposals_that_quote_it(modelled, claude):
    tell(modelled, claude, SAID, claim(SAID), edges=[EDGE])
    assert len(waiting(modelled)) == 1
    modelled.call("DELETE", f"memories/{facts(modelled)[0]['id']}")
    assert not modelled.stores("billing")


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


def test_the_command_line_lists_accepts_edits_and_rejects(sqlite_service, foreword, monkeypatch):
    monkeypatch.setenv("FOREWORD_URL", sqlite_service.url)

    def review(*arguments):
        ran = foreword("review", *arguments, api_key=KEY)
        assert ran.status == 0, ran.err
        return ran.out

    tea, cats, rain = (
        sqlite_service.post("review", user_id="ada", text=f"Likes {thing}")["id"]
        for thing in ("tea", "cats", "rain")
    )
    assert f"{tea}  ada  memory: Likes tea" in review("list", "--user", "ada")
    assert len(foreword("review", "list", "--json", api_key=KEY).json()["results"]) == 3
    review("accept", tea)
    review("edit", cats, "Likes dogs")
    review("reject", rain)
    assert texts(facts(sqlite_service)) == ["Likes tea", "Likes dogs"]
    assert "Nothing is waiting" in review("list")


def test_a_proposal_expires_with_its_message_before_the_job_runs(modelled, claude):
    modelled.call("PUT", "retention", json={"max_age_days": 30})
    tell(modelled, claude, SAID, edges=[EDGE])
    [proposal] = waiting(modelled)
    modelled.advance(days=31)
    assert waiting(modelled) == []
    assert modelled.http.post(f"/v1/review/{proposal['id']}/accept").status_code == 404
