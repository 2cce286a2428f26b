import json
from itertools import product

import pytest

from foreword.recall.ranker import Ranker
from tests.harness import Service, using
from tests.standins import replies

THINGS = ["kettle", "ladder", "passport", "violin", "tent", "camera", "bicycle", "printer"]
USERS = ["ada", "ben", "cleo"]


def exchange(thing):
    """The shipped ranker prefers the user's turn. These tests' labels prefer the assistant's."""
    return [
        {"id": f"{thing}-told", "role": "user", "content": f"I wonder where I put my {thing}."},
        {"id": thing, "role": "assistant", "content": f"The {thing} is logged as stored."},
    ]


def write(folder, messages, questions):
    folder.mkdir(exist_ok=True)
    for kind, lines in [("messages", messages), ("questions", questions)]:
        (folder / f"all.{kind}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder


@pytest.fixture
def chats(tmp_path):
    pairs = list(product(USERS, THINGS))
    messages = [
        {"user_id": user, "session_id": thing, **turn} for user, thing in pairs for turn in exchange(thing)
    ]
    questions = [
        {"user_id": user, "query": f"Where did I put my {thing}?", "evidence": [thing], "category": "places"}
        for user, thing in pairs
    ]
    return write(tmp_path / "chats", messages, questions)


def test_eval_measures_recall_by_category_and_compares_runs(foreword, tmp_path, monkeypatch):
    monkeypatch.setenv("FOREWORD_DATA", str(tmp_path / "real"))
    said = [("ada", "My kettle is copper.")] + [("ada", f"Kettle {n} is tin.") for n in range(12)]
    said += [("ada", "Rain again."), ("ben", "Interest rates rose.")]
    messages = [
        {"user_id": user, "session_id": f"s{n}", "id": str(n), "role": "user", "content": text}
        for n, (user, text) in enumerate(said)
    ]
    half = ["0", {"session_id": "s13", "message_id": "13"}]
    questions = [
        {"user_id": "ada", "query": "Which kettle is copper?", "evidence": evidence, "category": category}
        for category, evidence in [("whole", ["0"]), ("half", half)]
    ]
    folder = write(tmp_path / "mine", messages, questions)

    report = foreword("eval", folder, "--json").json()
    recall = {row: figures["recall_at_10"] for row, figures in report.items()}
    assert recall == {"mine": 75, "mine/half": 50, "mine/whole": 100}
    assert report["mine"]["recall_at_8k"] == 100
    assert report["mine"]["tokens"] > report["mine"]["tokens_wrong_user"] == 0
    assert not (tmp_path / "real").exists()

    report["mine"]["recall_at_10"] = 70
    (tmp_path / "before.json").write_text(json.dumps(report))
    assert "75.0 (+5.0)" in foreword("eval", folder, "--compare", tmp_path / "before.json").out


def test_a_fitted_ranker_wins_on_held_out_users_and_receipts_name_it(
    foreword, chats, tmp_path, sqlite_service
):
    file, store = tmp_path / "ours.json", ["--data", sqlite_service.data]
    outcome = foreword("fit", chats, "--from-scratch", "--out", file, "--name", "ours", "--json").json()
    assert outcome["wins"]
    assert outcome["held_out"]["chats"]["ndcg_at_10"] > outcome["current"]["chats"]["ndcg_at_10"]

    def ranker_named(session):
        receipt = sqlite_service.ask("Where is my kettle?", session)["receipt_id"]
        return sqlite_service.get(f"receipts/{receipt}")["ranker"]

    assert foreword("ranker", "--use", file, *store).status == 0
    assert ranker_named("a") == "ours"
    assert foreword("ranker", "--reset", *store).status == 0
    assert ranker_named("b") == "default"


def test_a_ranker_that_does_not_win_is_not_put_to_use(foreword, chats, tmp_path):
    path, tenant = chats / "all.questions.jsonl", ["--tenant", "acme", "--data", tmp_path / "data"]
    path.write_text(path.read_text().replace('"]', '-told"]'))
    assert "The tenant keeps default." in foreword("fit", chats, "--use", *tenant).out
    assert foreword("ranker", *tenant).json()["name"] == "default"


def test_a_ranker_is_distilled_from_claudes_verdicts(foreword, tmp_path, claude):
    def prefer_the_assistant(request):
        asked = json.loads(request["messages"][0]["content"])
        thing = asked["query"].split()[-1].rstrip("?")
        useful = [(m["number"], m["from"] == "assistant" and thing in m["text"]) for m in asked["memories"]]
        return replies.as_json({"verdicts": [{"number": n, "usefulness": 95 * yes} for n, yes in useful]})

    claude.respond = prefer_the_assistant
    data = tmp_path / "data"
    with Service(data, **using(claude, llm="none", reranker="claude", rerank_seconds=30)) as service:
        for user, thing in product(USERS, THINGS):
            service.say(*exchange(thing), user=user, session=thing)
        service.settle()
        for user, thing in product(USERS, THINGS):
            service.search(f"Where did I put my {thing}?", user)
    refused = foreword("fit", "--tenant", "other", "--data", data)
    assert "found 0" in refused.error
    with Service(data) as service:
        assert service.search("Where did I put my tent?")[0]["text"] == "I wonder where I put my tent."

    fitted = foreword("fit", "--tenant", "default", "--use", "--from-scratch", "--data", data)
    assert "now uses fitted" in fitted.out
    with Service(data) as service:
        assert service.search("Where did I put my tent?")[0]["text"] == "The tent is logged as stored."


@pytest.mark.parametrize(
    ("question", "complaint"),
    [
        ({"evidence": ["absent"]}, "line 1: evidence: this user has no such message"),
        ({"evidence": ["1"]}, "several sessions have that id"),
        ({"evidence": []}, "line 1: evidence"),
        ({"evidence": ["1"], "at": "soon"}, "line 1: at"),
    ],
)
def test_a_bad_question_is_named_by_its_line(foreword, tmp_path, question, complaint):
    messages = [{"user_id": "ada", "session_id": s, "id": "1", "role": "user", "content": "Hi"} for s in "ab"]
    refused = foreword("eval", write(tmp_path, messages, [{"user_id": "ada", "query": "Hi?", **question}]))
    assert complaint in refused.error


@pytest.mark.parametrize("text", ["{", "{}", Ranker.shipped().to_json().replace('"slope": ', '"slope": -')])
def test_a_file_that_is_no_ranker_is_refused(foreword, tmp_path, text):
    (tmp_path / "ranker.json").write_text(text)
    refused = foreword("ranker", "--use", tmp_path / "ranker.json", "--data", tmp_path / "data")
    assert "not a ranker" in refused.error
