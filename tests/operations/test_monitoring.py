"""A folder moves into a running fleet, which a real Prometheus watches."""

import json
import math
import re
from pathlib import Path

import httpx2
import yaml

from tests.fleet.harness import Fleet
from tests.harness import KEY, Service
from tests.services import Prometheus, eventually
from tests.standins.anthropic import API_KEY, MODEL

DEPLOY = Path(__file__).parents[2] / "deploy"
PANELS = [
    panel
    for file in sorted((DEPLOY / "grafana/dashboards").iterdir())
    for panel in json.loads(file.read_text())["panels"]
]


def watching(fleet):
    """The deployed configuration, with a fixed target and a quicker pace."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    [job] = config["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [fleet.url.removeprefix("http://")]}]
    return Prometheus(yaml.safe_dump(config))


def converse(fleet):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 90_000, "cache_creation_input_tokens": 100}
    fleet.say({"role": "assistant", "content": "Noted.", "usage": usage}, session="s2")
    fleet.ask("What colour is my boat?", "s2")
    chat = {"model": MODEL, "max_tokens": 9, "messages": [{"role": "user", "content": "Hello."}]}
    headers = {"X-Foreword-Key": KEY, "X-Foreword-User": "bo", "X-Api-Key": API_KEY}
    fleet.http.post("/gateway/anthropic/v1/messages", json=chat, headers=headers).raise_for_status()


def test_a_folder_moves_to_a_fleet_where_every_panel_has_data(tmp_path, postgres, foreword, claude):
    with Service(tmp_path / "data") as folder:
        folder.say("My kayak is yellow.", "The walrus ate my hat.")
        folder.settle()
        key, memories = folder.key("default"), folder.memories()
        found = [result["text"] for result in folder.search("What colour is my boat?")]
        assert "My kayak is yellow." in found
        assert foreword("backup", tmp_path / "move.db", data=folder.data).status == 0

    with (
        Fleet(
            postgres=postgres,
            workers=0,
            beats=0,
            lease_seconds=3,
            anthropic_upstream=claude.url,
            gateway_seconds=30,
        ) as fleet,
        watching(fleet) as prometheus,
    ):
        fleet.api.terminate()
        assert foreword("restore", tmp_path / "move.db", **fleet.settings).status == 0
        fleet.api.start()
        fleet.start_worker().wait_ready()
        fleet.api.wait_ready()

        assert fleet.call("GET", "memories?user_id=ada", headers=key)["results"] == memories
        eventually(lambda: fleet.metric("foreword_job_items_total", job="reindex"), "Qdrant to be refilled")
        assert [result["text"] for result in fleet.search("What colour is my boat?")] == found
        assert fleet.metric("foreword_fallbacks_total") == 0

        with httpx2.Client(base_url=f"{prometheus.url}/api/v1", trust_env=False) as api:

            def query(expression):
                asked = {"query": expression.replace("$__rate_interval", "1m")}
                found = api.get("query", params=asked).raise_for_status().json()["data"]["result"]
                return [series["metric"] for series in found if math.isfinite(float(series["value"][1]))]

            eventually(lambda: query("foreword_database_up"), "the first scrape")
            converse(fleet)
            converse(fleet)
            fleet.settle()
            for panel in PANELS:
                [target] = panel["targets"]
                series = eventually(lambda target=target: query(target["expr"]), panel["title"])
                for label in re.findall(r"{{(\w+)}}", target["legendFormat"]):
                    assert all(labels[label] != "foreword" for labels in series), panel["title"]

            [group] = api.get("rules").json()["data"]["groups"]
            assert {rule["health"] for rule in group["rules"]} == {"ok"}
            rules = (DEPLOY / "prometheus/alerts.yml").read_text()
            for selector in set(re.findall(r"foreword_\w+(?:{.*?})?", rules)):
                assert query(selector), selector


def test_memories_are_counted_by_tier_and_kind(service):
    service.remember("Collects theremins", kind="semantic")
    service.remember("Check the tide first", kind="procedural", user="bo")
    eventually(lambda: service.metric("foreword_memories", tier="recent") == 2, "the next count")
    assert service.metric("foreword_memories", kind="procedural") == 1


def test_metrics_answer_while_the_database_is_down(tmp_path, postgres):
    with Service(tmp_path, postgres.create_store(), workers=False) as service:
        assert service.metric("foreword_database_up") == 1
        postgres.stop()
        try:
            assert service.http.get("/readyz").status_code == 503
            assert service.metric("foreword_database_up") == 0
            assert service.metric("foreword_responses_total", status="5xx") > 0
        finally:
            postgres.start()
        assert service.metric("foreword_database_up") == 1
