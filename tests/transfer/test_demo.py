def test_the_demo_shows_every_stage_whatever_fleet_is_set(foreword, monkeypatch, tmp_path):
    monkeypatch.setenv("FOREWORD_REDIS_URL", "half of a fleet")
    monkeypatch.setenv("FOREWORD_LLM", "claude")
    monkeypatch.setenv("COLUMNS", "200")
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    ran = foreword("demo")
    assert ran.status == 0
    assert "Did not occur" not in ran.out
    _, compression, promotion, replacement, update, expiry, prompt = ran.out.split("╭")
    assert "The budget is £400" in compression
    assert "70 psi" in promotion
    assert "Bristol" in replacement and "Leeds" in replacement
    assert update.index("strong coffee") < update.index("gave up coffee")
    assert prompt.index("gave up coffee") < prompt.index("strong coffee")
    assert "plumber" in expiry
    assert all(words in prompt for words in ("Leeds", "walnuts", "blue pannier", "tokens"))
    assert "Bristol" not in prompt and "plumber" not in prompt
    assert not list(folder.iterdir())


def test_the_demo_says_what_a_transcript_did_not_show(foreword, write):
    ran = foreword("demo", write({"role": "user", "content": "[bold]Hello[/] \x1b[2J there"}))
    assert ran.status == 0
    assert ran.out.count("Did not occur") == 5
    assert "[bold]Hello[/]" in ran.out and "\x1b" not in ran.out


def test_the_demo_names_a_bad_line(foreword, write):
    good = {"role": "user", "content": "Hello"}
    assert "in.jsonl, line 2: role" in foreword("demo", write(good, good | {"role": "robot"})).error
    late = good | {"at": "2199-01-01T00:00:00Z", "id": "1"}
    assert "in.jsonl, line 2: id" in foreword("demo", write(late, late | {"content": "Other"})).error
