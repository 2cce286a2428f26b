"""Scopes, collections and documents."""

import re

from playwright.sync_api import expect

from tests.inspector.steps import buttons, confirm, enter, press, rows

REFUNDS = "Refunds are paid within nine days."
HANDBOOK = f"# Refunds\n\n{REFUNDS}\n\n" + "".join(
    f"# Part {n}\n\nDepot {n} opens early.\n\n" for n in range(55)
)


def stock(service):
    service.call("PUT", "documents", json={"collection": "desk", "name": "handbook.md", "text": HANDBOOK})
    service.post("memories", collection="desk", text="The desk closes at six.", slot="hours")
    service.say("Hello.", session="earlier")
    service.settle()


def test_a_collection_is_read_in_order_and_erased_by_name(service, page, visit):
    stock(service)
    visit("collections")
    page.get_by_role("link", name="desk").click()
    expect(rows(page)).to_contain_text(["handbook.md", "closes at six"])
    page.get_by_role("link", name="handbook.md").click()
    press(page, "Show more")
    expect(rows(page).get_by_role("link")).to_have_text(["Refunds", *(f"Part {n}" for n in range(55))])
    press(page, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text("handbook.md of desk")
    confirm(page, "Delete")
    expect(page.get_by_text("No documents.")).to_be_visible()
    press(page, "Erase collection")
    enter(page, "Type the collection's name", "desk")
    expect(page.get_by_text("No collections yet")).to_be_visible()


def test_a_receipt_explains_a_collection_only_to_a_key_that_may_read_it(service, page, visit):
    stock(service)
    receipt = service.ask("When are refunds paid?", "s1", collections=["desk"])["receipt_id"]
    visit(f"receipt?user=ada&id={receipt}")
    expect(page.locator(".zone.pinned")).to_contain_text("closes at six")
    expect(rows(page, REFUNDS)).to_contain_text(re.compile("Shown.*desk"))
    narrow = service.http.get(f"/v1/inspector/receipts/{receipt}", headers=service.key("default", user="ada"))
    assert narrow.json()["fates"] and not re.search("nine days|closes at six|desk", narrow.text)
    visit("trial?user=ada&collection=desk&q=When+are+refunds+paid")
    expect(page.locator(".zone.recalled")).to_contain_text(REFUNDS)


def test_a_scope_has_its_own_beliefs_explains_an_absence_and_is_erased(service, page, visit):
    service.remember("By card", slot="pays", scope="billing")
    service.remember("At the back door", slot="delivery", scope="shipping")
    receipt = service.ask("How do I pay?", "s1")["receipt_id"]
    visit(f"receipt?user=ada&id={receipt}")
    enter(page, "Why was something left out?", "by card")
    expect(page.locator(".answers li")).to_contain_text("did not name its scope")
    for view in ("beliefs", "pinned block"):
        visit("scopes?user=ada")
        rows(page, "billing").get_by_role("link", name=view).click()
        expect(rows(page)).to_have_text([re.compile("By card")])
    visit("scopes?user=ada")
    press(rows(page, "billing"), "Erase")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("billing of ada.*1 memory"))
    confirm(page, "Erase")
    expect(rows(page)).to_contain_text(["shipping"])
    assert not service.stores("By card")


def test_a_key_is_offered_only_the_changes_that_its_scope_and_grants_allow(service, page, visit):
    own, unscoped = (
        service.remember("By card", slot="pays", scope=scope)["id"] for scope in ("billing", None)
    )
    granted, other = (service.post("memories", collection=name, text="Open")["id"] for name in "ab")
    service.post("graph", user_id="ada", edges=[{"source": "a", "type": "b", "target": "c"}])
    service.post("review", user_id="ada", scope="billing", collection="b", text="Rows.")
    service.settle()
    key = service.bare_key("default", scope="billing", writes=("a",), reads=("b",))
    visit("users", key)
    for route, title, offered in [
        (f"memory?user=ada&id={own}", "Memory", ["Edit", "Delete"]),
        ("graph?user=ada", "Graph", ["Walk"]),
        (f"memory?user=ada&id={unscoped}", "Memory", []),
        ("collection?collection=a", "Collection a", ["Erase collection"]),
        (f"memory?id={granted}", "Memory", ["Edit", "Delete"]),
        ("collection?collection=b", "Collection b", []),
        (f"memory?id={other}", "Memory", []),
        ("review", "Review queue", ["Reject"]),
    ]:
        page.evaluate("route => location.hash = `/${route}`", route)
        expect(page.locator("h1")).to_have_text(title)
        assert buttons(page) == offered, route
    for name in "ab":
        service.call("DELETE", f"collections/{name}")
