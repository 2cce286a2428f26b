"""Write the dashboards, in Grafana's classic JSON: python deploy/grafana/generate.py [FOLDER]"""

import json
import sys
from pathlib import Path
from typing import NamedTuple

DATASOURCE = {"type": "prometheus", "uid": "prometheus"}
WIDTH, HEIGHT = 12, 8  # two panels to a row


class Panel(NamedTuple):
    title: str
    unit: str
    query: str
    legend: str


def rate(series: str) -> str:
    return f"rate(foreword_{series}[$__rate_interval])"


def stored(series: str, labels: str) -> str:
    """The rate of a counter kept in SQL, which every API process reports in full."""
    return f"max by ({labels}) ({rate(series)})"


def counted(series: str, labels: str) -> str:
    """The rate of a counter that each API process keeps for itself."""
    return f"sum by ({labels}) ({rate(series)})"


def quantile(share: float, histogram: str, label: str, only: str = "") -> str:
    return f"histogram_quantile({share}, {counted(f'{histogram}_bucket{only}', f'{label}, le')})"


JOBS = [
    Panel("Backlog", "short", "max by (job) (foreword_job_backlog)", "{{job}}"),
    Panel("Age of the oldest work", "s", "max by (job) (foreword_job_backlog_age_seconds)", "{{job}}"),
    Panel("Work given up on", "short", "max by (job) (foreword_job_failed)", "{{job}}"),
    Panel(
        "Time since the last success",
        "s",
        "time() - max by (job) (foreword_job_last_success_timestamp_seconds > 0)",
        "{{job}}",
    ),
    Panel("Successful runs", "ops", stored('job_runs_total{outcome="success"}', "job"), "{{job}}"),
    Panel(
        "Retries and failures",
        "ops",
        stored('job_runs_total{outcome!="success"}', "job, outcome"),
        "{{job}} {{outcome}}",
    ),
    Panel(
        "Duration of a run, p95",
        "s",
        f"histogram_quantile(0.95, {stored('job_duration_seconds_bucket', 'job, le')})",
        "{{job}}",
    ),
    Panel("Busy worker processes", "short", stored("job_duration_seconds_sum", "job"), "{{job}}"),
    Panel("Items handled", "ops", stored("job_items_total", "job, item"), "{{job}} {{item}}"),
    Panel("Backlog by kind", "short", "max by (kind) (foreword_work_backlog)", "{{kind}}"),
    Panel(
        "Age of the oldest work by kind", "s", "max by (kind) (foreword_work_backlog_age_seconds)", "{{kind}}"
    ),
    Panel("Successful runs by kind", "ops", stored('work_runs_total{outcome="success"}', "kind"), "{{kind}}"),
    Panel(
        "Retries and failures by kind",
        "ops",
        stored('work_runs_total{outcome!="success"}', "kind"),
        "{{kind}}",
    ),
    Panel("Busy worker processes by kind", "short", stored("work_seconds_total", "kind"), "{{kind}}"),
    Panel("Database reachable", "bool_yes_no", "foreword_database_up", "{{instance}}"),
]
REQUESTS = [
    Panel("Requests", "reqps", counted("request_seconds_count", "operation"), "{{operation}}"),
    Panel("Responses", "reqps", counted("responses_total", "status"), "{{status}}"),
    Panel("Latency, p50", "s", quantile(0.5, "request_seconds", "operation"), "{{operation}}"),
    Panel("Latency, p99", "s", quantile(0.99, "request_seconds", "operation"), "{{operation}}"),
    Panel("Stages of a read, p95", "s", quantile(0.95, "stage_seconds", "stage"), "{{stage}}"),
    Panel("Reads that went on without a part", "reqps", counted("fallbacks_total", "part"), "{{part}}"),
    Panel("Processor", "percentunit", rate("process_cpu_seconds_total"), "{{instance}}"),
    Panel("Resident memory", "bytes", "foreword_process_resident_memory_bytes", "{{instance}}"),
]
GATEWAY_STAGES = '{stage=~"gateway|reply"}'
GATEWAY = [
    Panel("Requests by use of memory", "reqps", counted("gateway_requests_total", "memory"), "{{memory}}"),
    Panel("The upstreams' answers", "reqps", counted("upstream_answers_total", "outcome"), "{{outcome}}"),
    Panel("Time added, p50", "s", quantile(0.5, "stage_seconds", "stage", GATEWAY_STAGES), "{{stage}}"),
    Panel("Time added, p99", "s", quantile(0.99, "stage_seconds", "stage", GATEWAY_STAGES), "{{stage}}"),
    Panel("Replies not stored", "ops", counted('fallbacks_total{part="reply"}', "part"), "{{part}}"),
]
MEMORY = [
    Panel("Memories by tier", "short", "sum by (tier) (max by (tier, kind) (foreword_memories))", "{{tier}}"),
    Panel("Memories by kind", "short", "sum by (kind) (max by (tier, kind) (foreword_memories))", "{{kind}}"),
    Panel(
        "Moved and expired in a day",
        "short",
        'max by (job, item) (increase(foreword_job_items_total{job=~"consolidate|expire"}[1d]))',
        "{{job}} {{item}}",
    ),
    Panel("Waiting for review", "short", "max(foreword_review_queue)", "proposals"),
    Panel(
        "Tokens of memory in a prompt, p95", "short", quantile(0.95, "injected_tokens", "zone"), "{{zone}}"
    ),
    Panel("Prompt rebuilds", "ops", counted("prompt_rebuilds_total", "reason"), "{{reason}}"),
    Panel(
        "Share of prompt tokens by cache use",
        "percentunit",
        f"{counted('prompt_tokens_total', 'cache')} / scalar(sum({rate('prompt_tokens_total')}))",
        "{{cache}}",
    ),
    Panel(
        "Foreword's own spend on models in a day",
        "currencyUSD",
        "max by (purpose) (increase(foreword_claude_dollars_total[1d]))",
        "{{purpose}}",
    ),
    Panel("Its calls", "ops", stored("claude_calls_total", "purpose, outcome"), "{{purpose}} {{outcome}}"),
    Panel(
        "Its tokens a second",
        "short",
        stored("claude_tokens_total", "purpose, direction"),
        "{{purpose}} {{direction}}",
    ),
]
DASHBOARDS = {
    "jobs": ("Jobs", JOBS),
    "requests": ("Request path", REQUESTS),
    "gateway": ("Gateway", GATEWAY),
    "memory": ("Memory health and cost", MEMORY),
}


def draw(number: int, panel: Panel) -> dict[str, object]:
    return {
        "id": number + 1,
        "type": "timeseries",
        "title": panel.title,
        "datasource": DATASOURCE,
        "gridPos": {"x": number % 2 * WIDTH, "y": number // 2 * HEIGHT, "w": WIDTH, "h": HEIGHT},
        "fieldConfig": {"defaults": {"unit": panel.unit, "min": 0}, "overrides": []},
        "targets": [{"refId": "A", "expr": panel.query, "legendFormat": panel.legend}],
    }


def write(folder: Path) -> None:
    for name, (title, panels) in DASHBOARDS.items():
        dashboard = {
            "uid": f"foreword-{name}",
            "title": f"Foreword: {title}",
            "tags": ["foreword"],
            "schemaVersion": 42,
            "refresh": "30s",
            "time": {"from": "now-6h", "to": "now"},
            "links": [{"type": "dashboards", "tags": ["foreword"], "keepTime": True}],
            "panels": [draw(number, panel) for number, panel in enumerate(panels)],
        }
        (folder / f"{name}.json").write_text(json.dumps(dashboard, indent=2) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "dashboards")
