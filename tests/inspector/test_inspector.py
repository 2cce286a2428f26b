import re
from unittest import mock
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.harness import KEY
from tests.inspector.steps import confirm, press, rows

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def tab_to(page, text):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == text:
            return page.keyboard.press("Enter")
    raise AssertionError(f"the keyboard does not reach {text}")


def test_it_needs_the_key_and_keeps_it_for_the_tab_only(service, page):
    service.remember("Likes tea.")
    assert "default-src 'none'" in page.goto("/#/memories?user=ada").headers["content-security-policy"]
    page.get_by_label("API key").fill("wrong")
    press(page, "Open")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("unknown or revoked")
    page.get_by_label("API key").fill(KEY)
    press(page, "Open")
    expect(rows(page)).to_contain_text("Likes tea.")
    page.reload()
    expect(rows(page)).to_have_count(1)
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.get_by_label("API key")).to_be_visible()
    press(page, "Sign out")
    page.reload()
    expect(page.get_by_label("API key")).to_be_visible()


def test_memories_are_paged_filtered_and_searched_without_counting_as_use(service, page, visit):
    service.say(*({"role": "assistant", "content": f"Parcel {n} has left."} for n in range(60)))
    service.remember("The spare key is under the heron statue.")
    service.settle()
    visit("memories?user=ada")
    expect(rows(page)).to_have_count(50)
    press(page, "Show more")
    expect(rows(page)).to_have_count(61)
    page.get_by_label("Kind").select_option("semantic")
    expect(rows(page)).to_have_count(1)
    page.get_by_label("Tier").select_option("archived")
    expect(page.get_by_text("No memories match.")).to_be_visible()
    with mock.patch.object(service.engine.uses, "record") as record:
        page.get_by_label("Search").fill("where is the spare key?")
        page.keyboard.press("Enter")
        expect(rows(page).first).to_contain_text("heron statue")
    expect(rows(page).first.get_by_role("meter")).to_be_visible()
    assert "q=where" in page.url and not record.called


def test_a_memory_is_edited_undone_and_deleted_by_keyboard(service, page, visit):
    service.remember("Lisbon", slot="home_city")
    service.remember("Prto", slot="home_city")
    visit("users")
    for step, heading in (("ada", "Beliefs"), ("Prto", "Memory")):
        tab_to(page, step)
        expect(page.get_by_role("heading", name=heading, exact=True)).to_be_focused()
    tab_to(page, "Edit")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("Porto")
    tab_to(page, "Save")
    expect(page.locator(".lead")).to_have_text("Porto")
    expect(page.locator("blockquote")).to_contain_text("Prto")
    tab_to(page, "Undo replacement")
    tab_to(page, "Undo")
    expect(page.locator(".lead")).to_have_text("Lisbon")
    assert service.get("profile", user_id="ada")["slots"] == {"home_city": "Lisbon"}
    tab_to(page, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text("Lisbon")
    tab_to(page, "Delete")
    expect(page.get_by_role("heading", name="Memories")).to_be_focused()
    assert "Lisbon" not in [memory["text"] for memory in service.memories(status="any")]


def test_a_source_leads_to_its_turn_and_erasing_needs_confirmation(service, page, visit):
    service.say("I am allergic to walnuts.", *["Thanks!"] * 60)
    service.settle()
    visit(f"memory?user=ada&id={service.memories(kind='semantic')[0]['id']}")
    page.get_by_role("link", name="s1").click()
    source = rows(page).filter(has_text="walnuts")
    expect(source).to_be_focused()
    press(source, "Erase")
    confirm(page, "Erase")
    assert {memory["text"] for memory in service.memories()} == {"Thanks!"}

    press(page, "Erase user")
    page.get_by_label("Type the user's id").fill("bob")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("not this user's id")
    assert service.memories()
    page.get_by_label("Type the user's id").fill("ada")
    confirm(page, "Erase")
    expect(page.get_by_text("No users yet")).to_be_visible()


def test_a_receipt_shows_zones_reasons_and_what_the_cache_really_held(service, page, visit, claude):
    def send(question, system):
        context = service.ask(question, "s1", system=system)
        usage = (
            claude.client()
            .messages.create(model="claude-haiku-5-5", max_tokens=9, **context["request"])
            .usage
        )
        service.say({"role": "assistant", "content": "ok"})
        visit(f"receipt?user=ada&id={context['receipt_id']}")
        assert bool(page.get_by_text("cached", exact=True).count()) == bool(usage.cache_read_input_tokens)
        return context

    service.remember("Lisbon", slot="home_city")
    key = service.remember("The spare key is under the heron statue.", kind="episodic")
    service.settle()
    system = "You look after a house. " * 1000
    tokens = send("Where is the spare key?", system)["tokens"]
    expect(page.locator(".legend .recalled")).to_have_text(f"Recalled {tokens['recalled']}")
    expect(page.locator(".zone > strong")).to_have_text(["System", "Pinned", "Recalled", "user"])
    expect(page.locator(".breakpoint")).to_contain_text(["1h", "1h", "5m"])
    expect(page.locator(".zone.recalled a")).to_have_attribute("href", f"#/memory?user=ada&id={key['id']}")
    expect(rows(page).filter(has_text="heron")).to_contain_text("Shown")

    send("Under which statue is the spare key?", system)
    expect(page.locator(".zone > .badge")).to_have_text(["cached"] * 4 + ["new"] * 2)
    expect(rows(page).filter(has_text="heron")).to_contain_text("Already there")

    send("Thanks.", "Be brief. " + system)
    expect(page.get_by_text("It departs from")).to_contain_text(
        re.compile("the caller changed.* at system.0")
    )
    service.call("DELETE", f"memories/{key['id']}")
    page.reload()
    expect(page.locator(".caution")).to_contain_text("since erased")
    expect(page.locator("main")).not_to_contain_text("heron")


def test_proposals_are_accepted_reworded_and_rejected(service, page, visit):
    for text in ("Plays the oboe.", "Ownes a kayak.", "Hates rain."):
        service.post("review", user_id="ada", text=text)
    visit("review")
    press(rows(page).filter(has_text="oboe"), "Accept")
    press(rows(page).filter(has_text="rain"), "Reject")
    press(rows(page).filter(has_text="kayak"), "Edit")
    page.get_by_label("Text").fill("Owns a kayak.")
    confirm(page, "Accept")
    expect(rows(page).locator(".actions")).to_have_text(["Rejected", "Accepted", "Accepted"])
    assert {memory["text"] for memory in service.memories()} == {"Plays the oboe.", "Owns a kayak."}
    assert service.get("review")["results"] == []


def test_every_page_keeps_stored_text_as_text_and_fits_a_phone(service, page, visit):
    name = f"{MARKUP}/?#&%"
    text = f"{MARKUP} {'w' * 300}"
    memory = service.remember(text, user=name, slot=MARKUP, metadata={MARKUP: MARKUP})
    context = service.ask(text, name, user=name, system=text, memory_tools=True)
    service.post("review", user_id=name, text=f"Other: {text}")
    service.post("graph", user_id=name, edges=[{"source": MARKUP, "type": MARKUP, "target": "w" * 200}])
    service.call("PUT", "notes", json={"user_id": name, "text": text, "version": 0})
    ids = {"memory": memory["id"], "session": name, "receipt": context["receipt_id"]}
    service.call("PUT", "documents", json={"user_id": name, "name": MARKUP, "text": text, "format": "text"})
    service.remember(text, user=name, scope=MARKUP)
    ids |= dict.fromkeys(("trial", "scopes", "documents", "passages"), "")
    page.set_viewport_size({"width": 380, "height": 700})
    for view in (
        "users",
        "beliefs",
        "memories",
        "pinned",
        "sessions",
        "graph",
        "notes",
        "review",
        "jobs",
        *ids,
    ):
        fields = {"user": name, "name": MARKUP, "q": text if view == "trial" else ""}
        visit(f"{view}?{urlencode(fields | {'id': ids.get(view, '')})}")
        if view != "jobs":
            expect(page.locator(".card:visible").filter(has_text=MARKUP).first).to_be_visible()
        assert page.locator("main img, main b").count() == 0, view
        assert page.evaluate("document.documentElement.scrollWidth") == 380, view
