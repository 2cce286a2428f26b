import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.standins import replies
from tests.standins.anthropic import API_KEY

AGENT = Path(__file__).parents[2] / "examples" / "daily_agent.py"


def write(service, text, version, user="ada", **fields):
    return service.http.put("/v1/notes", json={"user_id": user, "text": text, "version": version, **fields})


def test_notes_start_empty_and_are_kept_apart_by_user_name_and_tenant(service):
    assert write(service, "Ship on Friday.", 0).json()["version"] == 1
    assert service.get("notes", user_id="ada")["text"] == "Ship on Friday."
    blank = {"name": "default", "text": "", "version": 0, "updated_at": None}
    assert service.get("notes", user_id="bob") == blank
    assert service.get("notes", user_id="ada", name="other") == blank | {"name": "other"}
    assert service.call("GET", "notes?user_id=ada", headers=service.key("rival")) == blank
    service.post("erase", user_id="ada")
    assert service.get("notes", user_id="ada") == blank


def test_of_runs_that_read_the_same_version_only_one_writes(service):
    for version in (0, 1):
        with ThreadPoolExecutor(6) as pool:
            answers = list(pool.map(write, [service] * 6, "abcdef", [version] * 6))
        assert sorted(answer.status_code for answer in answers) == [200, 409, 409, 409, 409, 409]
        assert service.get("notes", user_id="ada") == next(a.json() for a in answers if a.is_success)


def test_notes_are_bounded_in_size_and_number(sqlite_service):
    assert write(sqlite_service, "x" * 20_001, 0).status_code == 422
    assert all(write(sqlite_service, "x", 0, name=str(n)).is_success for n in range(100))
    assert write(sqlite_service, "x", 0).status_code == 413
    assert write(sqlite_service, "x" * 20_000, 1, name="7").is_success


def test_a_file_can_be_put_repeatedly_but_not_over_newer_notes(sqlite_service, foreword, tmp_path):
    file = tmp_path / "notes.md"
    file.write_text(foreword("notes", "show").out + "# Open\n", encoding="utf-8")
    assert foreword("notes", "put", file).status == 0
    file.write_text(file.read_text("utf-8") + "- café\n", encoding="utf-8-sig", newline="\r\n")
    assert foreword("notes", "put", file).status == 0
    assert sqlite_service.get("notes", user_id="ada")["text"] == "# Open\n- café"

    write(sqlite_service, "The agent's.", 2)
    stale = foreword("notes", "put", file)
    assert "changed since it was read" in stale.error
    assert sqlite_service.get("notes", user_id="ada")["text"] == "The agent's."


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"No stamp.", "no version comment"),
        (b'<!-- foreword notes, version 1 of "default" for "bob" -->\nHis.', "the same --user"),
        ("café".encode("cp1252"), "not UTF-8"),
        ("plain".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_file_that_may_not_be_these_notes_is_refused(sqlite_service, foreword, tmp_path, content, cause):
    write(sqlite_service, "Kept.", 0)
    (file := tmp_path / "notes.md").write_bytes(content)
    refused = foreword("notes", "put", file)
    assert cause in refused.error
    assert sqlite_service.get("notes", user_id="ada")["text"] == "Kept."


def test_an_edit_is_stored_and_one_that_lost_a_race_is_kept_in_a_file(
    sqlite_service, foreword, tmp_path, monkeypatch
):
    def edit(script):
        editor = [sys.executable, "-c", f"import sys, pathlib; f = pathlib.Path(sys.argv[1]); {script}"]
        monkeypatch.setenv("VISUAL", shlex.join(editor))
        return foreword("notes", "edit")

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert edit("f.write_text(f.read_text() + 'Mine.')").status == 0
    assert sqlite_service.get("notes", user_id="ada")["text"] == "Mine."
    assert not list(tmp_path.glob("*.md"))

    race = "import foreword; foreword.Foreword().put_notes('ada', 'Theirs.', version=1)"
    lost = edit(f"{race}; f.write_text(f.read_text() + 'Late.')")
    [kept] = tmp_path.glob("*.md")
    assert str(kept) in lost.error and "Late." in kept.read_text()
    assert sqlite_service.get("notes", user_id="ada")["text"] == "Theirs."


def test_the_daily_agent_builds_on_its_notes_and_yields_to_another_run(sqlite_service, environment, claude):
    def run(news):
        variables = environment | {"ANTHROPIC_API_KEY": API_KEY, "ANTHROPIC_BASE_URL": claude.url}
        return subprocess.run([sys.executable, AGENT, news], env=variables, capture_output=True, text=True)

    def overtaken(_request):
        write(sqlite_service, "- From the other run", 1, user="team", name="daily")
        return replies.text("- Too late")

    claude.script(replies.text("- Fix the build"))
    assert run("The build is red.").stdout == "- Fix the build\n"
    claude.respond = overtaken
    second = run("Nothing new.")
    assert "- Fix the build" in claude.requests[1]["messages"][0]["content"]
    assert second.returncode == 1 and "Another run" in second.stderr
    assert sqlite_service.get("notes", user_id="team", name="daily")["text"] == "- From the other run"
