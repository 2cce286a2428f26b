import base64

from tests.harness import extends, prompt_text, sqlite_only


def add(service, name, body, **files):
    files["SKILL.md"] = f"---\nname: {name}\ndescription: About {name}.\n---\n{body}\n"
    return service.post(
        "skills", files={path: base64.b64encode(text.encode()).decode() for path, text in files.items()}
    )


def test_a_session_keeps_the_version_that_it_began_with(service):
    old = add(service, "glazing", "Dip twice.")
    service.post("skills/enable", name="glazing")
    first = service.ask("Hello", "s1")
    new = add(service, "glazing", "Dip once.")
    assert new["versions"] == [old["version"], new["version"]]
    later = service.ask("Again", "s1")
    assert extends(later, first)
    assert "Dip twice." in prompt_text(later)
    assert service.get(f"receipts/{later['receipt_id']}")["skills"] == {"glazing": old["version"]}
    assert "Dip once." in prompt_text(service.ask("Hello", "s2"))
    assert add(service, "glazing", "Dip twice.")["version"] == old["version"]


def test_a_user_enables_over_the_tenants_default(service):
    add(service, "glazing", "Dip twice.")
    add(service, "firing", "Heat slowly.")
    service.post("skills/enable", name="glazing")
    service.post("skills/enable", name="glazing", user_id="bo", enabled=False)
    service.post("skills/enable", name="firing", user_id="bo")
    seen = {user: prompt_text(service.ask("Hello", "s1", user=user)) for user in ("ada", "bo")}
    assert [("Dip twice." in text, "Heat slowly." in text) for text in seen.values()] == [
        (True, False),
        (False, True),
    ]


@sqlite_only
def test_bodies_past_the_skill_budget_are_left_to_the_tool(service):
    service.call("PATCH", "policy", json={"skill_tokens": 100})
    add(service, "atlas", "Long directions. " * 100, **{"maps.md": "North is up."})
    add(service, "brief", "Short directions.")
    for name in ("atlas", "brief"):
        service.post("skills/enable", name=name)
    context = service.ask("Hello", "s1")
    text = prompt_text(context)
    assert "About atlas." in text
    assert "Short directions." in text
    assert "Long directions." not in text
    assert [tool["name"] for tool in context["request"]["tools"]] == ["skill_read"]


def test_a_bad_skill_is_refused_by_file_and_field(sqlite_service):
    manifest = base64.b64encode(b"---\nname: Bad Name\ndescription: x\n---\n").decode()
    refused = sqlite_service.http.post("/v1/skills", json={"files": {"SKILL.md": manifest}})
    assert refused.status_code == 422
    assert "SKILL.md" in refused.text
    assert "name" in refused.text
