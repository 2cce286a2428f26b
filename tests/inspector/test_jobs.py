import re
from datetime import timedelta
from unittest import mock

from playwright.sync_api import expect

from foreword.errors import EmbeddingFailed
from foreword.jobs.nightly import start
from foreword.store.work import EVERY_TENANT
from tests.facts.conversation import assistant
from tests.inspector.steps import confirm, press, rows


def expiring(service, text, **options):
    soon = (service.now() + timedelta(hours=1)).isoformat()
    service.call("POST", "memories", json={"user_id": "ada", "text": text, "expires_at": soon}, **options)


def test_expiry_has_a_preview_and_then_an_outcome(service, page, visit):
    for text in ("Parked on level two.", "Is at gate nine."):
        expiring(service, text)
    service.advance(hours=2)
    visit("jobs")
    press(page.get_by_role("row", name="expire"), "Run")
    expect(page.locator(".preview")).to_contain_text(re.compile("2 memories deleted.*Whose: ada"))
    assert service.stores("level two")
    confirm(page, "Run")
    expect(page.locator(".runs li").first).to_contain_text("expire done 2 memories deleted")


def test_a_scheduled_run_tells_each_tenant_only_its_own_share(service):
    rival = service.key("rival")
    expiring(service, "Is at gate nine.", headers=rival)
    service.advance(hours=2)
    with service.engine.db.write() as connection:
        start(connection, "expire", EVERY_TENANT, service.now())
    service.settle()
    ours, theirs = (service.call("GET", "inspector/runs", headers=key)["results"][0] for key in ({}, rival))
    assert (ours["scheduled"], ours["counts"], theirs["counts"]) == (True, {}, {"memories": 1})


def test_a_failure_appears_by_itself_says_whose_it_is_and_is_retried(service, page, visit):
    visit("jobs")
    with mock.patch.object(service.engine.index, "upsert", side_effect=EmbeddingFailed("the model is gone")):
        service.say(assistant("Parcel 1 has left."), session="depot")
        service.settle(failed=1)
    expect(rows(page, "the model is gone").get_by_role("link")).to_have_text(["ada", "depot"])
    press(page, "Retry")
    expect(page.get_by_text("No work has been given up on.")).to_be_visible()
    service.settle()


def test_the_page_says_when_the_service_is_out_of_reach(page, visit):
    visit("jobs")
    page.context.set_offline(True)
    expect(page.locator("#stale")).to_contain_text("cannot be reached. This is as of")
    expect(page.get_by_role("table")).to_be_visible()
    page.context.set_offline(False)
    expect(page.locator("#stale")).to_be_empty()
