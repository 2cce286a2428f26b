import subprocess
import sys

import httpx2
import pytest

from foreword import Foreword
from foreword.errors import Forbidden, Invalid, Unauthorized, Unavailable
from tests.harness import KEY
from tests.services import free_port


@pytest.fixture
def key_on_disk(tmp_path, monkeypatch):
    (tmp_path / "api-key").write_text("from-disk\n")
    monkeypatch.setenv("FOREWORD_DATA", str(tmp_path))


def key_sent(monkeypatch, *args):
    """The header that a request would carry. Nothing leaves the process."""

    def echo(_, request):
        return httpx2.Response(200, json=request.headers.get("Authorization"))

    monkeypatch.setattr(httpx2.Client, "send", echo)
    return Foreword(*args).status()


def test_a_key_on_disk_goes_only_to_this_machine(monkeypatch, key_on_disk):
    for url in ["http://127.0.0.1:1", "http://localhost:1", "http://[::1]:1"]:
        assert key_sent(monkeypatch, url) == "Bearer from-disk"
    for url in ["http://memory.example", "http://127.0.0.1.example", "http://localhost.example"]:
        assert key_sent(monkeypatch, url) is None


def test_an_argument_comes_before_the_environment_and_that_before_the_disk(monkeypatch, key_on_disk):
    monkeypatch.setenv("FOREWORD_API_KEY", "from-environment")
    assert key_sent(monkeypatch) == "Bearer from-environment"
    assert key_sent(monkeypatch, None, "given") == "Bearer given"


def test_this_machine_is_not_reached_through_a_proxy(sqlite_service, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("FOREWORD_URL", sqlite_service.url + "/")
    assert Foreword(api_key=KEY).status()["failed"] == 0


def test_a_missing_wrong_or_read_only_key_says_so(sqlite_service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Unauthorized, match="set FOREWORD_API_KEY"):
        Foreword(sqlite_service.url).status()
    with pytest.raises(Unauthorized, match="unknown"):
        Foreword(sqlite_service.url, "wrong").status()
    with pytest.raises(Invalid, match="API key"):
        Foreword(sqlite_service.url, "two\nlines").status()
    reader = sqlite_service.bare_key("acme", read_only=True)
    with pytest.raises(Forbidden, match="read-only"):
        Foreword(sqlite_service.url, reader).erase("ada")


def test_no_service_names_the_remedy():
    with pytest.raises(Unavailable, match="foreword serve"):
        Foreword(f"http://127.0.0.1:{free_port()}", KEY).status()


@pytest.mark.parametrize("url", ["localhost:8420", "ftp://localhost", "http://", "http://localhost:port"])
def test_a_bad_url_is_refused_at_once(url):
    with pytest.raises(Invalid, match="must look like"):
        Foreword(url)


@pytest.mark.parametrize(
    ("code", "also"),
    [
        ("from foreword import Foreword; Foreword().session('a', 'b')", []),
        ("import foreword.cli", ["httpx2"]),
    ],
)
def test_starting_loads_nothing_heavy(code, also):
    script = f"import sys; {code}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pydantic", "sqlalchemy", "numpy", "anthropic", "fastapi", "rich", *also} & set(loaded)
