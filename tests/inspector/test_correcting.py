"""What Foreword believes, and changing it safely."""

import re

import pytest
from playwright.sync_api import expect

from tests.facts.conversation import facts, reading, say_by_month, tell, texts
from tests.harness import Service, using
from tests.inspector.steps import buttons, confirm, enter, press, rows

LIKED, GAVE_UP = "I love running marathons.", "I stopped running marathons last month."


def test_a_subject_shows_what_holds_now_and_a_wrong_link_is_cut(service, page, visit):
    say_by_month(service, LIKED, GAVE_UP)
    visit("beliefs?user=ada")
    expect(page.locator(".present")).to_have_text([GAVE_UP])
    page.get_by_text("Timeline of 2 statements").click()
    expect(page.locator(".timeline li")).to_contain_text([LIKED, GAVE_UP])
    press(page, "Cut link")
    expect(page.get_by_role("dialog").locator("blockquote")).to_have_text([LIKED, GAVE_UP])
    confirm(page, "Cut link")
    expect(page.locator(".present")).to_have_text([GAVE_UP, LIKED])


def test_a_request_to_forget_is_undone(service, page, visit):
    say_by_month(service, "I am allergic to walnuts.", "Please forget that I am allergic to walnuts.")
    visit("beliefs?user=ada")
    expect(rows(page)).to_have_count(0)
    page.get_by_label("Show").select_option("forgotten")
    press(rows(page, "I am allergic"), "Undo")
    confirm(page, "Undo")
    assert texts(facts(service)) == ["I am allergic to walnuts."]


def test_undoing_a_replacement_names_both_values(service, page, visit):
    for city in ("Lisbon", "Porto", "Braga"):
        latest = service.remember(city, slot="home")
    visit(f"memory?user=ada&id={latest['id']}")
    press(page.locator(".timeline li").filter(has_text="Porto"), "Undo replacement")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("holds again:Porto.*withdrawn.*Braga"))
    confirm(page, "Undo")
    assert service.get("profile", user_id="ada")["slots"] == {"home": "Porto"}


def test_an_erasure_under_way_offers_no_cancel(service, page, visit):
    service.say("Hello.")
    visit("session?user=ada&id=s1")
    waiting = []
    page.route("**/v1/erase", lambda route: waiting.append(route))
    press(page, "Erase session")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Session s1 of ada has 1 turn")
    with page.expect_request("**/v1/erase"):
        press(dialog, "Erase")
    for _ in range(2):
        page.keyboard.press("Escape")
    expect(dialog).to_contain_text("can no longer be cancelled")
    expect(dialog.get_by_role("button")).to_have_count(0)
    waiting[0].continue_()
    expect(page.locator("#notice")).to_contain_text("Erased 1 message")


def test_a_save_from_a_stale_tab_is_a_conflict(service, page, visit):
    id = service.remember("Likes tea.")["id"]
    visit(f"memory?user=ada&id={id}")
    service.call("PATCH", f"memories/{id}", json={"text": "Likes coffee."})
    press(page, "Edit")
    page.get_by_label("Text").fill("Likes green tea.")
    press(page, "Save")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("now says “Likes coffee.”")
    assert service.get(f"memories/{id}")["text"] == "Likes coffee."
    confirm(page, "Save")
    assert service.get(f"memories/{id}")["text"] == "Likes green tea."


def test_a_read_only_key_is_offered_no_change(service, page, visit):
    service.remember("Lisbon", slot="home")
    memory = service.remember("Porto", slot="home")["id"]
    receipt = service.ask("Is Porto my home?", "s1")["receipt_id"]
    service.post("review", user_id="ada", text="Rows.")
    service.post("graph", user_id="ada", edges=[{"source": "a", "type": "b", "target": "c"}])
    key = service.bare_key("default", read_only=True)
    for view, id in {
        "memory": memory,
        "receipt": receipt,
        "session": "s1",
        "review": "",
        "graph": "",
    }.items():
        visit(f"{view}?user=ada&id={id}", key)
        expect(page.locator(".card").first).to_be_attached()
        assert set(buttons(page)) <= {"Explain", "Walk"}, view
    visit("jobs")
    assert buttons(page) == []
    visit("trial?user=ada")
    enter(page, "Question", "Where is home?")
    expect(page.locator(".zone.pinned")).to_contain_text("Porto")


class TestWithAModel:
    @pytest.fixture
    def service(self, tmp_path, claude):
        claude.respond = lambda body: reading()
        with Service(tmp_path / "data", **using(claude)) as service:
            yield service

    def test_a_proposed_edge_is_accepted_into_the_graph(self, service, page, visit, claude):
        said = "Priya owns the billing service."
        edge = {"message": 0, "quote": said, "source": "Priya", "type": "owns", "target": "billing service"}
        tell(service, claude, said, edges=[edge])
        visit("review?user=ada")
        expect(rows(page).locator("blockquote")).to_contain_text(said)
        expect(rows(page).get_by_role("button")).to_have_text(["Accept", "Reject"])
        press(page, "Accept")
        expect(rows(page)).to_contain_text("Accepted")
        page.get_by_role("link", name="Graph").click()
        expect(rows(page, "→")).to_contain_text("Priya owns → billing service")
