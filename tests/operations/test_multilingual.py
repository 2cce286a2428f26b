"""The one test that downloads the multilingual model."""

import json

import pytest

from tests.harness import Service, prompt_text

ADVICE = "foreword reindex --model multilingual"
SAID = [
    "Mi perro se llama Rex y tiene miedo de las tormentas.",
    "Ich arbeite seit drei Jahren als Krankenschwester in Köln.",
    "我对花生过敏。",
    "La clé de secours est sous le pot de fleurs.",
]
ASKED = ["What frightens the dog?", "我的职业是什么？", "Welche Allergie habe ich?", "¿Dónde está la llave?"]


@pytest.mark.timeout(900)
def test_a_store_in_other_languages_is_told_to_switch_and_remembers_that_it_did(foreword, tmp_path):
    data, chat = tmp_path / "data", tmp_path / "chat.jsonl"
    lines = ({"session_id": f"s{n}", "role": "user", "content": text} for n, text in enumerate(SAID))
    chat.write_text("\n".join(map(json.dumps, lines)))
    assert ADVICE in foreword("import", chat, "--user", "ada", "--data", data).err
    checked = foreword("doctor", data=data)
    assert (checked.status, ADVICE in checked.out) == (0, True)

    assert "from its next start" in foreword(*ADVICE.split()[1:], "--data", data).out
    with Service(data) as service:
        # The same on every machine, since the shipped ranker and heads are found by it.
        assert service.engine.space == "2c3387be7655b4054888ee6f"
        service.settle()
        assert [service.search(question, limit=1)[0]["text"] for question in ASKED] == SAID
        service.say("Was darf ich nicht essen?", session="later")
        assert SAID[2] in prompt_text(service.context(session="later"))
    again = foreword("import", chat, "--user", "bo", "--data", data)
    assert (again.status, ADVICE in again.err) == (0, False)


def test_an_english_store_gets_no_advice(foreword, tmp_path):
    chat = tmp_path / "chat.jsonl"
    chat.write_text(json.dumps({"session_id": "s", "role": "user", "content": "The café is in Zürich."}))
    imported = foreword("import", chat, "--user", "ada", "--data", tmp_path / "data")
    assert (imported.status, imported.err) == (0, "")
    assert "suits the model" in foreword("doctor", data=tmp_path / "data").out
