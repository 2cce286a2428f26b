from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foreword.store.keys import MAX_PASSAGES
from foreword.text.dates import periods
from foreword.text.passages import PASSAGE_CHARS, split_passages, split_sentences
from foreword.text.terms import terms

quick = settings(max_examples=100)
pieces = st.sampled_from(
    ["word ", "End. ", "\n", "好。", "x" * 450, " " * 300, "Dr. ", "?!", "1. ", "\u2003"]
)
texts = st.lists(pieces | st.text(max_size=5), max_size=40).map("".join)
WEDNESDAY = date(2024, 5, 15)


@quick
@given(texts, st.sampled_from([split_passages, split_sentences]))
def test_slices_are_verbatim_in_order_and_lose_only_blanks(text, split):
    rest = text
    for piece in split(text):
        assert piece == piece.strip() != ""
        assert rest.lstrip().startswith(piece)
        rest = rest.lstrip()[len(piece) :]
    assert not rest.strip()


@quick
@given(texts)
def test_no_passage_is_oversized(text):
    assert max(map(len, split_passages(text)), default=0) <= PASSAGE_CHARS


@pytest.mark.parametrize(
    "unit", ["x", "a. ", "好", " ", "x" * 501 + ". ", "a. " + "b " * 499 + "\n", "1-", "?"]
)
def test_the_longest_message_fits_its_keys(unit):
    text = (unit * 1_000_000)[:999_999] + "z"
    assert 0 < len(split_passages(text)) < MAX_PASSAGES


def test_sentences_end_in_any_script_but_not_at_abbreviations():
    assert split_sentences("Dr. Okafor paid 3.50 today. Really?\n钥匙在这里。好") == [
        "Dr. Okafor paid 3.50 today.",
        "Really?",
        "钥匙在这里。",
        "好",
    ]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("painting", "She PAINTED it"),
        ("buy", "I bought it"),
        ("cafe zurich", "Café Zürich"),
        ("strasse lodz", "Straße in Łódź"),
        ("zx4471", "order ZX-4471."),
        ("4200", "4,200 pages"),
        ("ada", "Ada's"),
        ("ключи", "нет ключа"),
        ("كتاب", "الْكِتَاب"),
        ("चाबी", "मेरी चाबी यहाँ है"),
        ("猫", "我的猫很好"),
        ("กุญแจ", "กุญแจสำรองอยู่ที่นี่"),
        ("열쇠", "열쇠는 여기"),
        ("wifi", "家里的ＷｉＦｉ密码"),
    ],
)
def test_a_word_is_found_in_its_other_forms(query, text):
    assert set() < set(terms(query)) <= set(terms(text))


def test_function_words_are_not_terms():
    assert terms("Oh, I don't... it's what they'd have!") == []


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("on 3 May, 2023", "2023-05-03", "2023-05-03"),
        ("March 15th, 2022", "2022-03-15", "2022-03-15"),
        ("at 2021-11-09T10:00", "2021-11-09", "2021-11-09"),
        ("on December 7", "2023-12-07", "2023-12-07"),
        ("February 2024", "2024-02-01", "2024-02-29"),
        ("last March", "2024-03-01", "2024-03-31"),
        ("last May", "2023-05-01", "2023-05-31"),
        ("in October", "2023-10-01", "2023-10-31"),
        ("last winter", "2023-12-01", "2024-02-29"),
        ("two weeks ago", "2024-04-29", "2024-05-05"),
        ("Yesterday", "2024-05-14", "2024-05-14"),
        ("last Wednesday", "2024-05-08", "2024-05-08"),
        ("next Friday", "2024-05-17", "2024-05-17"),
        ("last weekend", "2024-05-11", "2024-05-12"),
        ("next month", "2024-06-01", "2024-06-30"),
        ("in 2019", "2019-01-01", "2019-12-31"),
    ],
)
def test_dates_are_read_from_the_day_they_were_said(text, first, last):
    assert periods(text, WEDNESDAY) == [(date.fromisoformat(first), date.fromisoformat(last))]


@pytest.mark.parametrize("text", ["I may march on", "30 February 2024", "room 2024", "2024-13-45"])
def test_what_is_no_date_names_no_period(text):
    assert periods(text, WEDNESDAY) == []
