"""Listing, exporting, importing and erasing a scope."""

import json

from tests.harness import prompt_text
from tests.scopes.conftest import Person


def furnished(service):
    ada = Person(service, "ada")
    ada.say(None, "I live in Leeds.")
    for scope, animal in (("game", "axolotl"), ("shop", "pangolin")):
        reply = {"role": "assistant", "content": f"What a fine {animal}."}
        ada.say(scope, f"I have a pet {animal}.", reply, session=scope, metadata={"about": animal})
        ada.say(scope, f"Describe the {animal}.", session=scope, author="agent")
        ada.remember(scope, f"Feeding the {animal}.", slot="task.state")
        put = {"user_id": "ada", "scope": scope, "name": "care.md", "text": f"Keep the {animal} warm."}
        service.call("PUT", "documents", json=put)
        ada.post("review", scope=scope, text=f"Breeds the {animal}.")
    ada.say("game", "I live in Gondor.", session="game")
    service.context("ada", "game")
    service.context("ada", ada.say(None, "Which pets do I have?", session="both"), scopes=["game", "shop"])
    return ada


def exported(service, **query):
    return service.http.get("/v1/export", params={"user_id": "ada"} | query).text


def restore(service, text, user):
    service.post("import", records=[json.loads(line) | {"user_id": user} for line in text.splitlines()])
    service.settle()


def held(service, user):
    fields = ("text", "scope", "slot", "status", "role", "metadata")
    return sorted(str([memory[name] for name in fields]) for memory in service.memories(user, status="any"))


def test_erasing_a_scope_leaves_nothing_of_it_and_all_of_the_rest(service):
    ada = furnished(service)
    assert service.get("scopes", user_id="ada")["results"] == [
        {"scope": "game", "sessions": 1, "memories": 6},
        {"scope": "shop", "sessions": 1, "memories": 5},
    ]
    service.remember("On holiday.", expires_at=service.now().isoformat())
    assert service.get("user", user_id="ada")["memories"] == len(ada.memories())
    others = [memory for memory in ada.memories() if memory["scope"] != "game"]
    assert ada.post("erase", scope="game", session_id="shop").json()["sessions"] == 0
    assert service.stores("axolotl")

    erased = ada.post("erase", scope="game").json()

    assert (erased["sessions"], erased["messages"]) == (1, 4)
    assert not service.stores("axolotl")
    assert not service.stores("Gondor")
    assert ada.memories() == others
    assert [each["scope"] for each in service.get("scopes", user_id="ada")["results"]] == ["shop"]
    prompt = prompt_text(service.context("ada", "both", scopes=["game", "shop"]))
    assert "pangolin" in prompt
    assert "user> I live in Leeds." in prompt
    assert ada.post("erase", scope="game").json() == {"messages": 0, "memories": 0, "sessions": 0}


def test_an_export_keeps_scopes_and_a_scopes_export_holds_only_its_own(service):
    ada = furnished(service)
    before, whole, game = held(service, "ada"), exported(service), exported(service, scope="game")

    restore(service, whole, "copy")
    assert held(service, "copy") == before
    turns = service.get("sessions/game", user_id="copy")["turns"]
    assert (turns[0]["metadata"], turns[2]["author"]) == ({"about": "axolotl"}, "agent")
    assert {each["scope"] for each in service.get("review", user_id="copy")["results"]} == {"game", "shop"}

    assert "pangolin" not in game
    restore(service, game, "part")
    assert held(service, "part") == [memory for memory in before if "'game'" in memory]
    ada.post("erase", scope="game")
    restore(service, game, "ada")
    assert "earlier> I live in Leeds." in ada.prompt("game")
