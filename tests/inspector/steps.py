"""Short ways to act on the page."""

from playwright.sync_api import expect


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def confirm(page, name):
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def enter(page, label, text):
    page.get_by_label(label).fill(text)
    page.keyboard.press("Enter")


def rows(page, holding=None):
    return page.locator(".rows > li").filter(has_text=holding)


def buttons(page):
    return page.locator("main button:visible").all_inner_texts()
