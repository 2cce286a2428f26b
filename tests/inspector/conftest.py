import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import KEY, Service

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="package")
def browser():
    found = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert found, "the inspector's tests need Chromium on PATH"
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=FLAGS)


@pytest.fixture(scope="module")
def shared_service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("inspected")) as service:
        yield service


@pytest.fixture
def service(shared_service):
    """One service for a module's tests, with no users at the start of each."""
    yield shared_service
    for user in shared_service.get("users", limit=1000)["results"]:
        shared_service.post("erase", user_id=user["user_id"])


@pytest.fixture
def page(browser, service):
    """Fails the test if a script fails, the page's own policy refuses something, or another host is asked."""
    problems = []
    with browser.new_context(base_url=service.url) as context:
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(service.url) or problems.append(sent.url))
        yield page
    assert not problems


@pytest.fixture
def visit(page):
    """Opens a route, signing in the first time."""

    def visit(route, key=KEY):
        first = page.url == "about:blank"
        page.goto("about:blank")
        page.goto(f"/inspector#/{route}")
        if first:
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
        page.locator(".heading").wait_for()

    return visit
