"""Keys and policies, managed from the command line beside a running service."""

import pytest


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_a_key_works_from_its_creation_until_it_is_revoked(service, operate):
    service.remember("Ada of the default tenant keeps bees.")
    made = operate("keys", "create", "--tenant", "acme", "--user", "ada", "--label", "app", "--json").json()
    listing = {"params": {"user_id": "ada"}, "headers": bearer(made["key"])}
    assert service.call("GET", "memories", **listing)["results"] == []

    assert operate("keys", "revoke", made["id"]).status == 0

    assert service.http.get("/v1/memories", **listing).status_code == 401
    [listed] = operate("keys", "list", "--json").json()
    assert [listed[name] for name in ("id", "tenant", "user_id", "label")] == [
        made["id"],
        "acme",
        "ada",
        "app",
    ]
    assert "revoked" in operate("keys", "list").out
    operate("keys", "revoke", made["id"])
    assert operate("keys", "list", "--json").json() == [listed]


def test_a_key_is_printed_alone_and_stored_nowhere(foreword, sqlite_service):
    data = sqlite_service.data
    key = foreword("keys", "create", "--read-only", data=data).out.strip()

    assert sqlite_service.http.get("/v1/users", headers=bearer(key)).status_code == 200
    assert sqlite_service.http.post("/v1/jobs/expire", headers=bearer(key)).status_code == 403
    assert key not in foreword("keys", "list", "--json", data=data).out
    assert not sqlite_service.stores(key)


def test_setting_a_policy_changes_only_the_named_fields_of_that_tenant(service, operate):
    acme = service.key("acme")
    operate("tenants", "set", "acme", "budget_tokens=4000", "recent_days=30", "claude_dollars_per_month=5")
    operate(
        "tenants", "set", "acme", "max_age_days=365", "allow_claude=false", "claude_dollars_per_month=null"
    )

    expected = service.get("policy") | {"budget_tokens": 4000, "allow_claude": False}
    expected["claude_dollars_per_month"] = None
    expected["retention"] |= {"recent_days": 30, "max_age_days": 365}
    assert service.call("GET", "policy", headers=acme) == expected
    assert service.get("policy")["budget_tokens"] == 8000
    service.say("Hello there.")
    listed = operate("tenants", "list", "--json").json()
    assert [(entry["tenant"], entry["users"]) for entry in listed] == [("acme", 0), ("default", 1)]
    assert "budget_tokens=4000" in operate("tenants", "list").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["keys", "list"], "there is no store in"),
        (["backup", "unwritten.db"], "there is no store in"),
        (["keys", "create", "--tenant", ""], "--tenant:"),
        (["keys", "create", "--user", ""], "--user:"),
        (["tenants", "set", "acme", "budget_tokens"], "FIELD=VALUE"),
        (["tenants", "set", "acme", "budget=1"], "budget: Extra inputs"),
        (["tenants", "set", "acme", "requests_per_minute=0"], "requests_per_minute:"),
        (["tenants", "set", "acme", "claude_dollars_per_month=nan"], "claude_dollars_per_month:"),
        (["tenants", "set", "acme", "recent_days=soon"], "recent_days:"),
    ],
)
def test_a_mistake_is_named(foreword, tmp_path, arguments, cause):
    ran = foreword(*arguments, data=tmp_path / "data")
    assert ran.status == 1
    assert cause in ran.err


def test_revoking_an_unknown_key_fails(foreword, tmp_path):
    foreword("keys", "create", data=tmp_path)
    ran = foreword("keys", "revoke", "key_0", data=tmp_path)
    assert ran.status == 1
    assert "no key has that id" in ran.err


def test_a_key_bound_to_a_user_can_only_shorten_their_retention(sqlite_service):
    service, own = sqlite_service, sqlite_service.key("default", user="ada")

    def put(headers=None, **fields):
        return service.http.put("/v1/retention", json=fields, headers=headers)

    def max_age():
        return service.get("retention", user_id="ada")["max_age_days"]

    header = {"type": "export", "user_id": "ada", "version": 1, "created_at": "2024-01-01T00:00:00Z"}
    service.call("POST", "import", json={"records": [header | {"retention": {}}]}, headers=own)
    put(max_age_days=30)
    assert max_age() == 30
    for days in (36_500, None):
        assert put(own, user_id="ada", max_age_days=days).status_code == 403
    assert put(own, user_id="ada", recent_days=7).json()["max_age_days"] == 30
    put(own, user_id="ada", max_age_days=20)
    assert max_age() == 20
    put(user_id="ada", max_age_days=10)
    put(own, user_id="ada")
    assert max_age() == 10
