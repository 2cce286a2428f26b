"""What can be checked of deploy/ without Docker or Grafana."""

import json
import os
import re
import runpy
import shutil
import stat
import subprocess
from pathlib import Path

import typer
import yaml

from foreword.cli import app
from foreword.settings import Settings
from foreword.store.policy import Policy, Retention
from foreword.store.work import LANES

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
COMPOSE = (DEPLOY / "compose.yml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]
OURS = {name: service for name, service in SERVICES.items() if "build" in service}


def load(path):
    return yaml.safe_load((DEPLOY / path).read_text())


def test_every_service_is_pinned_and_health_checked():
    images = [service["image"] for service in SERVICES.values() if "build" not in service]
    base, *stages = re.findall(r"^FROM (\S+)", (DEPLOY / "Dockerfile").read_text(), re.M)
    assert set(stages) == {"base"}
    assert all(re.search(r":v?\d+\.\d+", image) for image in [*images, base])
    assert all(service["healthcheck"]["test"] for service in SERVICES.values())


def test_the_image_does_not_run_as_root():
    assert int(re.findall(r"^USER (\S+)", (DEPLOY / "Dockerfile").read_text(), re.M)[-1]) > 0


def test_stores_keep_their_data_and_only_loopback_ports_are_published():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert set(published) == {"api", "grafana"}
    assert all(port.startswith("127.0.0.1:") for ports in published.values() for port in ports)
    assert all(SERVICES[store]["networks"] == ["stores"] for store in ("postgres", "redis", "qdrant"))
    for name in ("postgres", "qdrant", "prometheus", "grafana"):
        assert any(volume.startswith(f"{name}:") for volume in SERVICES[name]["volumes"])


def test_commands_and_settings_exist_and_each_queue_has_one_worker():
    commands, queues = typer.main.get_command(app).commands, []
    for service in OURS.values():
        name, *arguments = service["command"]
        given = commands[name].make_context(name, arguments).params
        queues += given["queues"].split(",") if name == "worker" else []
        chosen = {variable for variable in service["environment"] if variable.startswith("FOREWORD_")}
        assert chosen <= {f"FOREWORD_{field.upper()}" for field in Settings.model_fields}
    assert sorted(queues) == sorted(LANES)


def test_no_password_has_a_default_and_the_start_script_makes_each_once(tmp_path):
    assert re.findall(r"\$\{\w+(?::?[-?])?", COMPOSE) == re.findall(r"\$\{\w+:\?", COMPOSE)
    for service in SERVICES.values():
        for name, value in service.get("environment", {}).items():
            assert "${" in value or not (value and re.search("PASSWORD|KEY|AUTH", name))
    (tmp_path / "docker").symlink_to(shutil.which("true"))
    script, secrets = shutil.copy(DEPLOY / "up", tmp_path), tmp_path / ".env"

    def start():
        subprocess.run([script], env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}, check=True)
        return dict(line.split("=") for line in secrets.read_text().split())

    made = start()
    assert set(made) == set(re.findall(r"\$\{(\w+)", COMPOSE))
    assert len({value for value in made.values() if len(value) >= 32}) == len(made)
    assert stat.S_IMODE(secrets.stat().st_mode) == 0o600
    assert start() == made


def test_alerts_fire_when_they_should_and_each_has_a_case_and_a_runbook_entry():
    ran = subprocess.run(["promtool", "test", "rules", DEPLOY / "prometheus/alerts_test.yml"], check=False)
    assert ran.returncode == 0
    cases = [case for test in load("prometheus/alerts_test.yml")["tests"] for case in test["alert_rule_test"]]
    manual = (ROOT / "docs/operations.md").read_text()
    for rule in load("prometheus/alerts.yml")["groups"][0]["rules"]:
        if name := rule.get("alert"):
            assert {"exp_alerts" in case for case in cases if case["alertname"] == name} == {True, False}
            assert rule["annotations"]["runbook"] == f"docs/operations.md#{name.lower()}"
            assert f"### {name}\n" in manual


def test_the_committed_dashboards_are_current_and_use_the_provisioned_source(tmp_path):
    runpy.run_path(str(DEPLOY / "grafana/generate.py"))["write"](tmp_path)
    committed = {file.name: file.read_text() for file in (DEPLOY / "grafana/dashboards").iterdir()}
    assert committed == {file.name: file.read_text() for file in tmp_path.iterdir()}
    [source] = load("grafana/provisioning/datasources/prometheus.yml")["datasources"]
    panels = [panel for text in committed.values() for panel in json.loads(text)["panels"]]
    assert {panel["datasource"]["uid"] for panel in panels} == {source["uid"]}


def test_every_setting_and_policy_field_is_documented():
    sources = [file for folder in ("src", "api", "workers") for file in (ROOT / folder).rglob("*.py")]
    variables = {name for file in sources for name in re.findall(r"FOREWORD_[A-Z_]*[A-Z]", file.read_text())}
    variables |= {f.validation_alias or f"FOREWORD_{n.upper()}" for n, f in Settings.model_fields.items()}
    described = set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/configuration.md").read_text(), re.M))
    assert described == variables | {*Policy.model_fields, *Retention.model_fields}
