"""A layout's version fixes its bytes for good."""

import json

import pytest

from foreword.prompt.layout import VERSION, Layout
from foreword.prompt.released import RENDERERS
from foreword.prompt.render import render
from foreword.prompt.stored import StoredMessage
from foreword.store.keys import message_key
from foreword.store.tables import receipts
from foreword.text.digests import ordered_digest
from tests.harness import extends, prompt_text
from tests.prompt.test_skills import add

# Once a version is released its digest is never edited. If the renderer's bytes must change, freeze a copy
# of it in `prompt/released/`, raise VERSION, and add a digest here.
GOLDEN = {1: "abcb188044553623a1bcf210e825fa0c", 2: "611fda4edb3eaa3e0f3d5ec44d9d15d5"}

LONG = "The quick zebra 4711 jumps over 备用钥匙 and JSON. " * 80
LINES = {
    1: '[{"type":"text","text":"Be brief."}]',
    2: '[{"name":"fetch","input_schema":{"type":"object"}}]',
    3: '[{"type":"text","text":"<skills>"}]',
    4: "<2026-01-01 user> Pinned.",
    5: "<2026-01-02 user> Summarised.",
    6: "<2026-01-03 user> Recalled.",
}


def text(words):
    return {"type": "text", "text": words}


def call(id, given=""):
    return {"type": "tool_use", "id": id, "name": "fetch", "input": {"q": given}}


def result(id, content, **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **fields}


THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
TURNS = [
    (
        "request",
        "A<da",
        [text(LONG), {"type": "image", "source": {"type": "url", "url": "https://a.test/b"}}],
    ),
    ("reply", None, [THOUGHT, text(LONG), call("a.1", LONG), call("b")]),
    ("result", None, [result("a.1", [text(LONG)]), result("gone", "<late>"), text("And this.")]),
    ("reply", None, [THOUGHT, text("Done.") | {"citations": None}, text(" "), call("b")]),
    ("result", None, [result("b", "", is_error=True, cache_control={"type": "ephemeral"})]),
    ("reply", None, "One."),
    ("reply", None, "Two."),
    ("request", None, "Next?"),
    ("reply", None, [THOUGHT, call("c")]),
]
KEYS = [message_key(1, turn) for turn in range(len(TURNS))]
LAYOUT = Layout(
    system=1,
    tools=2,
    skills=3,
    pinned=[4, 99],
    summary=[5],
    recalled={KEYS[0]: [6], KEYS[7]: [6]},
    excerpted=dict.fromkeys(KEYS[:3], 300),
    thinking=[KEYS[3]],
    asked_after=[KEYS[5]],
    bridge=4,
)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_version_always_gives_the_same_bytes(version):
    turns = [(key, *turn) for key, turn in zip(KEYS, TURNS, strict=True)]
    if version == VERSION:
        messages = [StoredMessage(key, step, name, 0, content) for key, step, name, content in turns]
        request = render(LAYOUT, LINES, messages).request(LAYOUT.bridge)
    else:
        request = RENDERERS[version](json.loads(LAYOUT.model_dump_json(exclude_defaults=True)), LINES, turns)
    assert ordered_digest(request) == GOLDEN[version]


def test_a_session_of_an_older_version_goes_on_after_one_rebuild(sqlite_service):
    service = sqlite_service
    add(service, "glazing", "Dip twice.")
    service.post("skills/enable", name="glazing")
    service.ask("Hello", "s1")
    add(service, "glazing", "Dip once.")
    with service.engine.db.write() as connection:
        layout = json.loads(connection.execute(receipts.select()).one().layout)
        del layout["version"]
        connection.execute(receipts.update().values(layout=json.dumps(layout)))
    upgraded, later = service.ask("Again", "s1"), service.ask("And again", "s1")
    assert (upgraded["rebuilt"], later["rebuilt"]) == (["upgrade"], [])
    assert extends(later, upgraded)
    assert "Dip twice." in prompt_text(later)
