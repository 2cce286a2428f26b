import json

from tests.harness import prompt_text, sqlite_only

QUESTION = "When does the kiln fire?"


def tier(service, memory):
    return service.get(f"memories/{memory['id']}")["tier"]


def test_distinct_sessions_promote_and_many_hits_in_one_do_not(service):
    kiln, van = service.remember("The kiln fires on Thursdays"), service.remember("The van needs new tyres")
    for _ in range(5):
        service.ask("Does the van need tyres?", "one")
    for session in "abc":
        service.ask(QUESTION, session)
    assert service.post("jobs/consolidate", dry_run=True)["counts"] == {"to_consolidated": 1}
    assert tier(service, kiln) == "recent"
    service.run("consolidate")
    assert (tier(service, kiln), tier(service, van)) == ("consolidated", "recent")
    move = service.get(f"memories/{kiln['id']}/history")["results"][-1]
    assert (move["action"], move["detail"]["sessions"]) == ("moved", 3)
    assert move["detail"]["utility"] > 0
    assert "Thursdays" in json.dumps(service.ask("Hello", "d")["request"]["messages"][0]["content"][0])
    assert service.metric("foreword_job_items_total", job="consolidate", item="to_consolidated") == 1


def test_disuse_demotes_step_by_step_and_use_brings_back(service):
    kiln = service.remember("The kiln fires on Thursdays")
    kept = [service.remember("Leeds", slot="home_city"), service.remember("Always quote prices in euros")]
    for session in "abc":
        service.ask(QUESTION, session)
    tiers = []
    for week in range(15):
        service.run("consolidate")
        tiers.append(tier(service, kiln))
        service.ask("Hello", f"week{week}")  # being pinned is not use
        service.advance(days=7)
    assert tiers == ["consolidated"] * 9 + ["recent"] * 5 + ["archived"]
    assert [tier(service, memory) for memory in kept] == ["recent", "recent"]
    assert service.search(QUESTION)[0]["id"] == kiln["id"]
    assert "Thursdays" in prompt_text(service.ask(QUESTION, "back"))
    service.run("consolidate")
    assert tier(service, kiln) == "recent"


@sqlite_only
def test_a_fact_and_its_passage_are_pinned_once(service):
    service.say("Morning! The workshop kiln fires on Thursdays. Anyway, how are you?")
    service.settle()
    for session in "abc":
        service.ask(QUESTION, session)
    service.run("consolidate")
    assert [memory["form"] for memory in service.memories(tier="consolidated")] == ["fact"]
    assert service.get("profile", user_id="ada")["text"].count("Thursdays") == 1
