"""The page's own listings, a row at a time, on each database."""

from tests.facts.conversation import assistant


def test_listings_page_through_every_row_once(start):
    service = start(workers=False)

    def walk(path, **fields):
        page = service.get(path, limit=1, **fields)
        rest = walk(path, **fields | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
        return page["results"] + rest

    for user in ("ada", "bo", "cy", "ada"):
        service.say(assistant("Hello."), user=user)
    for slot in ("home", "work", "gym"):
        service.remember("Leeds", slot=slot)
    assert [user["user_id"] for user in walk("users", order="active")] == ["ada", "cy", "bo"]
    assert [session["user_id"] for session in walk("sessions", order="active")] == ["ada", "cy", "bo"]
    subjects = walk("inspector/subjects", user_id="ada", contains="LEEDS")
    assert [subject["statements"][0]["slot"] for subject in subjects] == ["gym", "work", "home"]
