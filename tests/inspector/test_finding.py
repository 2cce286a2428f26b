"""Finding users, sessions and what they hold, and keeping one's place."""

import re

from playwright.sync_api import expect

from tests.facts.conversation import assistant
from tests.inspector.steps import enter, press, rows


def test_users_and_sessions_are_found_by_part_of_an_id_and_ordered_by_activity(service, page, visit):
    for user, session in (
        ("ada", "trip-may"),
        ("ada", "tax"),
        ("Adam", "s"),
        ("b_o", "s"),
        ("ada", "trip-may"),
    ):
        service.say(assistant("Hello."), user=user, session=session)
    visit("users")
    expect(rows(page).locator("a")).to_have_text(["ada", "b_o", "Adam"])
    expect(rows(page).first).to_contain_text(re.compile("2 sessions.*3 messages"))
    page.get_by_label("Order").select_option("created")
    expect(rows(page).locator("a")).to_have_text(["b_o", "Adam", "ada"])
    enter(page, "Part of an id", "AD")
    expect(rows(page).locator("a")).to_have_text(["Adam", "ada"])
    enter(page, "Part of an id", "_")
    expect(rows(page).locator("a")).to_have_text(["b_o"])
    visit("sessions?user=ada")
    expect(rows(page)).to_contain_text([re.compile("trip-may.*2 turns"), "tax"])
    enter(page, "Part of an id", "may")
    expect(rows(page)).to_have_count(1)


def test_a_misspelt_user_is_not_found_and_cannot_be_erased(service, page, visit):
    service.say("Hello.")
    for misspelt in ("Ada", "ada%20"):
        visit(f"memories?user={misspelt}")
        expect(page.get_by_role("heading")).to_have_text("No such user")
        expect(page.get_by_role("button", name="Erase user")).to_have_count(0)
    page.get_by_role("link", name="ada", exact=True).click()
    press(page, "Erase user")
    expect(page.get_by_role("dialog")).to_contain_text("1 session, 1 message")
    service.post("erase", user_id="ada")
    enter(page, "Type the user's id", "ada")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("no such user")
    expect(page.locator("#notice")).to_be_empty()


def test_back_returns_to_the_same_place_in_a_list_and_in_a_long_session(service, page, visit):
    service.say(*(assistant(f"Parcel {n} has left.") for n in range(130)))
    service.ask("Where is my parcel?", "s1")
    service.say(*(assistant("Looking.") for _ in range(20)))
    for route, more, link in (
        ("memories?user=ada", ["Show more"] * 2, rows(page).nth(120).get_by_role("link")),
        ("session?user=ada&id=s1", ["Show later turns"], page.get_by_text("Prompt for this turn")),
    ):
        visit(route)
        for label in more:
            shown = rows(page).count()
            press(page, label)
            expect(rows(page)).not_to_have_count(shown)
        link.scroll_into_view_if_needed()
        place = link.bounding_box()
        link.click()
        expect(page.get_by_role("heading", name=re.compile("^(Memory|Receipt)$"))).to_be_in_viewport()
        page.go_back()
        expect(link).to_be_in_viewport()
        assert link.bounding_box() == place


def test_nonsense_matches_nothing(service, page, visit):
    service.say(*(assistant(f"Parcel {n} has left the depot.") for n in range(20)), "I keep bees.")
    service.settle()
    visit("memories?user=ada&q=zxqv+blorf+wug")
    expect(page.get_by_text("No memories match.")).to_be_visible()


def test_an_edge_between_arabic_names_points_from_its_source(service, page, visit):
    source, target = "ليلى", "عمر"
    service.post("graph", user_id="ada", edges=[{"source": source, "type": "تدير", "target": target}])
    visit("graph?user=ada")
    edge = rows(page, "→")
    left, arrow, right = (edge.get_by_text(text).bounding_box()["x"] for text in (source, "→", target))
    assert left < arrow < right


def test_notes_are_listed_under_every_name(service, page, visit):
    for name in ("planner", "billing"):
        service.call(
            "PUT", "notes", json={"user_id": "ada", "name": name, "text": f"By {name}.", "version": 0}
        )
    visit("notes?user=ada")
    expect(rows(page)).to_contain_text(["By billing.", "By planner."])
