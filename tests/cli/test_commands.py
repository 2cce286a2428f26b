import shlex
from importlib.metadata import version

import pytest
import typer

from foreword.cli import app
from foreword.store.payloads import StartExpiry
from foreword.store.tables import work
from foreword.store.users import Access
from foreword.store.work import enqueue
from tests.harness import KEY, Service

HOSTILE = "[bold red]Bees[/] \x1b[2J\x1b]0;title\x07 \x9b31m \u202eswarm\rin\nJune."


@pytest.fixture
def run(foreword):
    return lambda line, *more, **options: foreword(*shlex.split(line), *more, **options)


@pytest.fixture
def cli(run, sqlite_service, monkeypatch):
    """Runs a command that must succeed against the service. Gives its output, parsed if it is JSON."""
    monkeypatch.setenv("FOREWORD_URL", sqlite_service.url)
    monkeypatch.setenv("FOREWORD_API_KEY", KEY)

    def cli(line, *more):
        ran = run(line, *more)
        assert ran.status == 0, ran
        return ran.json() if "--json" in line else ran.out

    return cli


def commands(command, path=""):
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{path} {name}")


def test_every_command_has_an_example():
    leaves = [pair for pair in commands(typer.main.get_command(app)) if not hasattr(pair[1], "commands")]
    assert [
        path for path, command in leaves if f"foreword{path}" not in f"{command.help} {command.epilog}"
    ] == []


def test_the_version_is_the_packages(run):
    assert run("--version") == (0, f"foreword {version('foreword')}\n", "")


def test_a_memory_is_added_replaced_restored_edited_and_deleted(cli, run):
    old = cli("memories add Lisbon --user ada --slot home_city --expires-at 2100-01-01T00:00:00Z").strip()
    new = cli("memories add Porto --user ada --slot home_city --json")["id"]
    assert "Porto" in cli("profile --user ada")
    assert "outdated  Lisbon" in cli("memories history", new)
    assert f"id: {old}" in cli("memories undo", new)
    edited = cli("memories edit --json --text Faro --expires-at never", old)
    assert (edited["text"], edited["expires_at"]) == ("Faro", None)
    assert "nothing to change" in run("memories edit", old).error
    cli("feedback helpful --memory", edited["id"])
    assert "helpful" in cli("memories history", edited["id"])
    cli("memories delete", edited["id"])
    assert run("memories show", edited["id"]).error.startswith("foreword: ")


def test_stored_text_cannot_drive_the_terminal(cli, sqlite_service):
    memory = sqlite_service.remember(HOSTILE, user=HOSTILE, slot="hobby")
    sqlite_service.say(HOSTILE, user=HOSTILE)
    receipt = sqlite_service.context(user=HOSTILE)["receipt_id"]
    of_user = [
        "search bees --explain",
        "memories list",
        "sessions",
        "sessions s1",
        "context -s s1",
        "profile",
    ]
    lines = [f"{line} --user {shlex.quote(HOSTILE)}" for line in of_user]
    lines += ["users", f"receipts show {receipt}"]
    lines += [f"memories {verb} {memory['id']}" for verb in ("show", "history")]
    for line in lines:
        shown = cli(line)
        assert "[bold red]Bees[/]" in shown, line
        assert not set(shown) & set("\x1b\x07\x9b\u202e\r"), line
        assert isinstance(cli(f"{line} --json"), dict)
    assert cli("memories show --json", memory["id"])["text"] == memory["text"]


def test_a_listing_says_how_to_go_on(cli, run, sqlite_service):
    for user in ("ada", "bo"):
        sqlite_service.say("Hello.", user=user)
    first = run("users --limit 1")
    second = cli("users --limit 1 --cursor", first.err.split()[-1])
    assert {first.out.split()[-1], second.split()[-1]} == {"ada", "bo"}


def test_a_context_is_a_preview_unless_recorded_and_receipts_compare(cli, sqlite_service):
    sqlite_service.say("Hello.")
    first = cli("context -u ada -s s1 --system One. --record --json")["receipt_id"]
    assert "--- system\nTwo." in cli("context -u ada -s s1 --system Two.")
    assert cli("context -u ada -s s1 --system One. --record --json")["rebuilt"] == []
    second = cli("context -u ada -s s1 --system Three. --record --json")["receipt_id"]
    assert "broke_at: system" in cli("receipts compare", first, second)
    assert first in cli("receipts list -u ada -s s1")


def test_a_receipt_is_shown_in_every_format(cli, sqlite_service):
    call = {"type": "tool_use", "id": "t", "name": "tides", "input": {"port": "Hull"}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "High at 6."}
    sqlite_service.say("Tides?", {"role": "assistant", "content": [call]}, [result])
    for format in ("anthropic", "openai-chat", "openai-responses"):
        context = sqlite_service.context(format=format, system="Be brief.", memory_tools=True)
        shown = cli("receipts show", context["receipt_id"])
        for words in (
            "tools: memory_search",
            "--- system\nBe brief.",
            "--- user\nTides?",
            "Hull",
            "High at 6.",
        ):
            assert words in shown, format


def test_erasing_asks_first_and_an_empty_session_id_is_not_the_whole_user(cli, run, sqlite_service):
    sqlite_service.say("Hello.")
    assert "Aborted" in run("erase --user ada", stdin=b"n\n").error
    assert "session_id" in run("erase --user ada --session '' --yes").error
    assert "no such user" in run("erase --user Ada --yes").error
    assert "no session 'S1' of user 'ada'" in run("erase --user ada --session S1 --yes").error
    assert cli("erase --user ada --session s1 --yes --json")["messages"] == 1


def test_changing_one_horizon_keeps_the_others(cli):
    assert "No horizon" in cli("retention")
    cli("retention --recent 30")
    assert cli("retention --max-age 400") == "recent_days: 30.0\nmax_age_days: 400.0\n"
    assert cli("retention --user ada --clear --archived 5") == "archived_days: 5.0\n"
    assert cli("retention --user ada --clear") == cli("retention")


def test_a_job_is_planned_then_run(cli, run, sqlite_service):
    sqlite_service.remember("The gate is open.")
    cli("retention --recent 1")
    sqlite_service.advance(days=2)
    assert sum(cli("jobs run expire --dry-run --json")["counts"].values()) == 1
    assert "user_id: ada" in cli("jobs run expire --dry-run")
    assert cli("jobs run expire --wait") == "Done.\n"
    assert cli("jobs run expire --dry-run") == "Nothing to do.\n"
    assert "after `run`" in run("jobs --data elsewhere run expire").error


def test_failures_are_listed_and_retried(cli, run, sqlite_service):
    now = sqlite_service.now()
    with sqlite_service.engine.db.write() as connection:
        enqueue(connection, StartExpiry(), "nightly", now, tenant=Access().tenant)
        connection.execute(work.update().values(failed=True, error="the disk was full"))
    assert cli("jobs --json")["failed"] == 1
    assert "the disk was full" in cli("jobs failures")
    assert "no failure" in run("jobs retry 999").error
    assert cli("jobs retry") == "retried: 1\n"
    sqlite_service.settle()
    assert "expire" in cli("jobs")


def test_a_skill_is_checked_added_and_switched(cli, run, tmp_path):
    folder = tmp_path / "refunds"
    folder.mkdir()
    assert "SKILL.md" in run("skills check", folder).error
    (folder / "SKILL.md").write_text(
        "---\nname: refunds\ndescription: How to refund.\n---\nAsk for the order.\n"
    )
    assert "refunds is valid" in cli("skills check", folder)
    assert cli("skills add --enable --json", folder)["enabled"]
    cli("skills disable refunds --user ada")
    assert not cli("skills list --user ada --json")["results"][0]["enabled"]
    cli("skills enable refunds --user ada")
    assert "True     How to refund." in cli("skills list --user ada")


def test_commands_given_a_folder_need_no_service(run, tmp_path):
    assert run("memories add 'Keeps bees.' --user ada --data", tmp_path).status == 0
    assert "Keeps bees." in run("search bees --user ada --data", tmp_path).out
    with Service(tmp_path):
        assert "held by another" in run("users --data", tmp_path).error
