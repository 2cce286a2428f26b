"""Each kind of file becomes passages under their headings."""

import random

import pytest

from foreword.contracts.documents import MAX_DOCUMENT_CHARS
from foreword.errors import Invalid, TooLarge
from foreword.ingest.sections import read_document, split_section
from foreword.text.passages import PASSAGE_CHARS
from tests.shared.files import HANDBOOK, pdf

PAGE = """<html><head><title>Shop</title><style>p {}</style></head><body><nav>Home</nav><!-- draft -->
<h1>Caf&eacute; <em>rules</em></h1><p>Open   from
<b>nine</b>.<p>Shut on Sunday.<script>track()</script>
<h2>Prices</h2><table><tr><th>Drink<th>Cost<tr><td>Tea<td>2 €</table><ul><li>Cash<li>Card</ul>"""


def test_markdown_is_split_at_its_headings_and_not_inside_code():
    titles = ["Refunds / Damaged goods", "Refunds / Change of mind", "Shipping"]
    assert [section.title for section in read_document(HANDBOOK, "markdown")] == titles
    text = "---\ntitle: Setup\n---\nInstall\n=======\n```\n# a comment\n```\n## Closed in July\n## Next\nGo."
    assert read_document(text, "markdown") == [
        (None, "title: Setup"),
        ("Install", "```\n# a comment\n```"),
        ("Install / Closed in July", "Closed in July"),
        ("Install / Next", "Go."),
    ]


def test_html_gives_what_a_reader_sees():
    found = [(title, list(split_section(text))) for title, text in read_document(PAGE.encode(), "html")]
    assert found == [
        ("Café rules", ["Open from nine.\n\nShut on Sunday."]),
        ("Café rules / Prices", ["| Drink | Cost\n| Tea | 2 €\n\nCash\nCard"]),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    text = HANDBOOK + "\nZoë’s café charges 5 € — naïve, but señor Müller agrees.\n"
    saved = text.replace("\n", newline).encode(encoding)
    assert read_document(saved, "markdown") == read_document(text, "markdown")


def test_what_pasting_leaves_behind_hides_no_heading():
    pasted = HANDBOOK.replace(" ", "\xa0").replace("##", "\x1b[32m##")
    assert read_document(pasted, "markdown") == read_document(HANDBOOK, "markdown")


def test_a_pdf_is_read_by_page():
    assert read_document(pdf("One.", None, "Three."), "pdf") == [
        ("page 1", "One."),
        ("page 2", ""),
        ("page 3", "Three."),
    ]


def test_a_file_that_cannot_be_read_is_told_why():
    for content, format, cause in [
        (pdf(None, None), "pdf", "scanned"),
        (pdf("Secret.", password="open"), "pdf", "encrypted"),
        (pdf("Cut short.")[:200], "pdf", "damaged"),
        (pdf(*["Many."] * 1001), "pdf", "1,000 pages"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00\x9d\xff\xfe\x81\x00", "markdown", "not Markdown"),
        (bytes(random.Random(1).choices(range(1, 256), k=500)), "markdown", "not Markdown"),
        (b" \n", "text", "no text"),
        (b"", "html", "no text"),
        ("x" * (MAX_DOCUMENT_CHARS + 1), "text", "longer than"),
    ]:
        with pytest.raises((Invalid, TooLarge), match=cause):
            read_document(content, format)


@pytest.mark.parametrize("seed", range(5))
def test_passages_lose_no_word_and_an_edit_moves_few(seed):
    rng = random.Random(seed)
    paragraphs = [
        " ".join(f"w{rng.randrange(999)}." for _ in range(rng.choice([3, 12, 30, 150]))) for _ in range(200)
    ]
    before = list(split_section("\n\n".join(paragraphs)))
    assert " ".join(before).split() == " ".join(paragraphs).split()
    assert max(map(len, before)) <= PASSAGE_CHARS
    after = split_section("\n\n".join(["A new opening of some length. " * 4, *paragraphs]))
    assert len(set(after) - set(before)) <= 4


@pytest.mark.parametrize("cell", ["<p>{}</p>", "\n<div> <p>{}</p></div>\n", "<p>{}</p><p hidden>Old</p>"])
def test_a_paragraph_around_a_cell_does_not_break_its_row(cell):
    row = "".join(f"<td>{cell.format(words)}</td>" for words in ("Bell", "9 €"))
    assert read_document(f"<table><tr>{row}<tr>{row}</table>", "html") == [
        (None, "| Bell | 9 €\n| Bell | 9 €")
    ]
