"""`foreword serve` as a real process."""

import os
import signal
import socket
import stat
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from itertools import count

from foreword import Foreword
from foreword.contracts.local import served_url, stored_key
from foreword.errors import Unavailable
from tests.harness import Service
from tests.services import eventually, free_port

FOREWORD = [sys.executable, "-m", "foreword"]


def foreword(*args, cwd=None, **env):
    return subprocess.run(
        [*FOREWORD, *map(str, args)],
        cwd=cwd,
        env=os.environ | env,
        capture_output=True,
        text=True,
        timeout=90,
    )


def complaint(ran):
    assert (ran.returncode, ran.stdout) == (1, "")
    [line] = ran.stderr.splitlines()
    return line


@contextmanager
def serving(data):
    command = [*FOREWORD, "serve", "--data", data, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: served_url(data) or process.poll() is not None, "the service to start", 90)
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.kill()


def test_a_port_in_use_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = complaint(foreword("serve", "--data", tmp_path, "--port", port))
    assert f"{port}: the port is in use" in line


def test_a_held_folder_gets_one_line(sqlite_service):
    line = complaint(foreword("serve", "--data", sqlite_service.data, "--port", 0))
    assert f"{sqlite_service.data} is held by another" in line


def test_a_model_that_cannot_be_loaded_gets_one_line(tmp_path):
    model = tmp_path / "model"
    model.mkdir()
    for name in ("tokenizer.json", "model.onnx"):
        (model / name).write_text("cut short")
    line = complaint(foreword("serve", "--data", tmp_path, "--port", 0, FOREWORD_EMBEDDING_MODEL=str(model)))
    assert f"embedding model {model}" in line


def test_no_service_gets_one_line_with_the_remedy():
    assert "foreword serve" in complaint(foreword("users", FOREWORD_URL=f"http://127.0.0.1:{free_port()}"))


def test_a_first_start_is_found_with_no_settings_and_stops_cleanly(tmp_path, monkeypatch):
    data = tmp_path / "foreword-data"
    with serving(data) as process:
        assert stat.S_IMODE((data / "api-key").stat().st_mode) == 0o600
        with monkeypatch.context() as patch:
            patch.chdir(tmp_path)
            Foreword().session("ada", "s1").add("I keep bees.")
        search = ["search", "bees", "--user", "ada"]
        assert "I keep bees." in foreword(*search, cwd=tmp_path).stdout
        assert "I keep bees." in foreword(*search, FOREWORD_DATA=str(data)).stdout
        assert "I keep bees." in foreword(*search, "--data", data).stdout
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
        log = process.stderr.read()
    assert "Traceback" not in log
    assert stored_key(data) not in log
    assert not (data / "url").exists()
    with Service(data, workers=False) as service:
        assert service.engine.index.intact
        assert service.search("bees")


def test_every_acknowledged_message_outlives_a_kill_once_and_is_searchable(tmp_path):
    acknowledged = []

    def text(number):
        return f"The parcel with the code zq{number}x went to the harbour."

    def write(client, session):
        with suppress(Unavailable):
            for number in count(session * 100_000):
                client.session("ada", str(session)).add(text(number))
                acknowledged.append(number)

    with serving(tmp_path) as process:
        client = Foreword(served_url(tmp_path), stored_key(tmp_path), retries=0)
        writers = [threading.Thread(target=write, args=[client, session]) for session in range(3)]
        for writer in writers:
            writer.start()
        eventually(lambda: len(acknowledged) >= 60, "some writes")
        process.kill()
        for writer in writers:
            writer.join()
    assert served_url(tmp_path) is None

    with Service(tmp_path) as service:
        service.settle()
        sessions = [service.get(f"sessions/{n}", user_id="ada", limit=1000) for n in range(3)]
        stored = [turn["content"] for session in sessions for turn in session["turns"]]
        assert len(stored) == len(set(stored)) <= len(acknowledged) + len(writers)
        for number in acknowledged:
            assert text(number) in stored
            found = service.search(f"zq{number}x", kinds=["episodic"])
            assert [result["text"] for result in found].count(text(number)) == 1
