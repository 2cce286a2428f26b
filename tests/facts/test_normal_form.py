"""Stores hold digests of these forms. A change to them needs a new version, and never new values here."""

from foreword.language.normal_form import every_digest, normal_form

GOLDEN = {
    "I'm allergic to peanuts.": "i am allergic to peanuts",
    "  OK, by the way: I’M really  allergic to PEANUTS!": "i am allergic to peanuts",
    "Remember that my standup is at 9:00.": "standup is at 9:00",
    "Our standup is at 9:00": "standup is at 9:00",
    "I don't like coffee, and I can't drive.": "i not like coffee and i cannot drive",
    "We've two cats (they won't share).": "we have 2 cats they will not share",
    "No, I still live in “Leeds”.": "i live in leeds",
    "No meat for me": "no meat for me",
    "Because of the rain we're late": "because of rain we are late",
    "So-so results cost $1,000.50": "so-so results cost $1,000.50",
    "我住在北京。": "我住在北京",
    "Okay!": "okay!",
}


def test_the_normal_form_never_changes():
    assert {text: normal_form(text) for text in GOLDEN} == GOLDEN


def test_a_digest_that_the_first_release_stored_still_matches():
    assert "5924019e989978d8681a6796160e4de4" in every_digest("OK, I'm really allergic to peanuts!")
