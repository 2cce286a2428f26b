"""`foreword eval`, `fit` and `ranker`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foreword.cli.connection import Json
from foreword.cli.output import emit
from foreword.cli.store import Folder, opened, throwaway_engine
from foreword.errors import Invalid

if TYPE_CHECKING:
    from foreword.learn.dataset import Dataset

app = typer.Typer()

Report = dict[str, dict[str, float]]  # figures by row and column
Folders = Annotated[
    list[Path] | None,
    typer.Argument(
        exists=True, file_okay=False, help="Folders of NAME.messages.jsonl and NAME.questions.jsonl."
    ),
]
Model = Annotated[str | None, typer.Option(help="The embedding model. Default: FOREWORD_EMBEDDING_MODEL")]

HEADINGS = {
    "questions": "Questions",
    "recall_at_10": "R@10",
    "recall_at_8k": "R@8k",
    "ndcg_at_10": "nDCG@10",
    "recall_injected": "R injected",
    "tokens": "Tokens",
    "tokens_wrong_user": "Wrong user",
    "search_ms": "Search ms",
    "search_ms_p95": "p95",
    "messages_per_second": "Stored/s",
}


@app.command("eval")
def evaluate(
    folders: Folders = None,
    ranker: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A file from fit.")] = None,
    model: Model = None,
    compare: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The JSON of an earlier run.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure recall, tokens and latency on your own transcripts, in a throwaway store.

    Example: foreword eval ./chats --ranker ranker.json --compare before.json
    """
    from foreword.learn import evaluation
    from foreword.learn.dataset import load
    from foreword.recall.ranker import Ranker
    from foreword.store.policy import set_tenant

    datasets = _read(folders)
    chosen = Ranker.from_json(ranker.read_bytes()).to_json() if ranker else None
    before = _read_report(compare) if compare else {}
    report: Report = {}
    with throwaway_engine(model=model) as engine:
        for dataset in datasets:
            seconds = load(engine, dataset)
            with engine.db.write() as connection:
                set_tenant(connection, dataset.name, ranker=chosen)
            overall, categories = evaluation.evaluate(engine, dataset)
            report[dataset.name] = overall | {"messages_per_second": round(len(dataset.messages) / seconds)}
            report |= {f"{dataset.name}/{category}": figures for category, figures in categories.items()}
    typer.echo(json.dumps(report, indent=2) if as_json else _table(report, before))


@app.command()
def fit(
    folders: Folders = None,
    tenant: Annotated[str | None, typer.Option(help="With no folder, learn from its verdicts.")] = None,
    use: Annotated[bool, typer.Option("--use", help="Set the tenant to use the ranker, if it wins.")] = False,
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the ranker to this file.")] = None,
    name: Annotated[str, typer.Option(help="What receipts call the ranker.")] = "fitted",
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Ignore the current ranker.")] = False,
    data: Folder = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Fit a ranker to labelled questions, or to a tenant's verdicts and feedback.

    Example: foreword fit ./chats --out ranker.json
    """
    from foreword.engine import Engine
    from foreword.learn import fitting, labels
    from foreword.learn.dataset import load
    from foreword.recall.ranker import MAX_NAME
    from foreword.recall.scoring import ranker_of
    from foreword.settings import load_settings

    if not tenant and (use or not folders):
        raise Invalid("--use needs --tenant" if use else "give folders of labelled questions, or --tenant")
    if not 1 <= len(name) <= MAX_NAME:
        raise Invalid(f"--name: must have from 1 to {MAX_NAME} characters")
    if out and not out.parent.is_dir():
        raise Invalid(f"--out: the folder {out.parent} does not exist")
    stored = _stored_ranker(data, tenant)[0] if tenant else None
    if folders:
        datasets = _read(folders)
        with throwaway_engine(model=model) as engine:
            for dataset in datasets:
                load(engine, dataset)
            examples = labels.from_questions(engine, datasets)
    else:
        with Engine(load_settings(data=data, embedding_model=model)) as engine:
            examples = labels.from_verdicts(engine, str(tenant))
    current = ranker_of(stored, engine.space)
    fitted = fitting.fit(name, examples, current, from_scratch=from_scratch)

    if out:
        out.write_text(fitted.ranker.to_json(), encoding="utf-8")
    if in_use := use and fitted.wins:
        _store_ranker(data, str(tenant), fitted.ranker.to_json())
    if as_json:
        emit({"wins": fitted.wins, "in_use": in_use, "held_out": fitted.held_out, "current": fitted.current})
        return
    typer.echo(_table(fitted.held_out, fitted.current))
    verdict = "beats" if fitted.wins else "does not clearly beat"
    typer.echo(f"\nOn held-out questions, {name} {verdict} {current.name}.")
    if use:
        typer.echo(f"The tenant {'now uses ' + name if in_use else 'keeps ' + current.name}.")


@app.command()
def ranker(
    tenant: str = "default",
    use: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A file from fit.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the shipped ranker.")] = False,
    data: Folder = None,
) -> None:
    """Print a tenant's ranker, after changing it if asked to.

    Example: foreword ranker --tenant acme --use ranker.json
    """
    from foreword.recall.ranker import Ranker
    from foreword.recall.scoring import ranker_of

    if use and reset:
        raise Invalid("give either --use or --reset")
    if use or reset:
        _store_ranker(data, tenant, Ranker.from_json(use.read_bytes()).to_json() if use else None)
    typer.echo(ranker_of(*_stored_ranker(data, tenant)).to_json(), nl=False)


def _stored_ranker(data: Path | None, tenant: str) -> tuple[str | None, str]:
    """The tenant's own ranker, and the space that the store was last served in."""
    from sqlalchemy import select

    from foreword.store.spaces import serving_space
    from foreword.store.tables import tenants

    with opened(data, create=True) as db, db.read() as connection:
        stored: str | None = connection.scalar(select(tenants.c.ranker).where(tenants.c.tenant == tenant))
        return stored, serving_space(connection) or ""


def _store_ranker(data: Path | None, tenant: str, stored: str | None) -> None:
    from foreword.store.policy import set_tenant

    with opened(data, create=True) as db, db.write() as connection:
        set_tenant(connection, tenant, ranker=stored)


def _read(folders: list[Path] | None) -> "list[Dataset]":
    from foreword.learn.dataset import read_dataset

    datasets = [read_dataset(folder) for folder in folders or []]
    if not datasets or len({dataset.name for dataset in datasets}) < len(datasets):
        raise Invalid("give one or more folders, each with a name of its own")
    return datasets


def _read_report(path: Path) -> Report:
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(Report).validate_json(path.read_bytes())
    except ValidationError:
        raise Invalid(f"--compare: {path} is not the output of foreword eval --json") from None


def _table(report: Report, before: Report) -> str:
    """Each figure that `before` also has is followed by its change."""

    def cell(row: str, column: str) -> str:
        if (value := report[row].get(column)) is None:
            return ""
        old = before.get(row, {}).get(column)
        return f"{value}" if old is None or column == "questions" else f"{value} ({value - old:+.1f})"

    columns = [[row.ljust(max(map(len, report))) for row in ["", *report]]]
    for column, heading in HEADINGS.items():
        if any(cells := [cell(row, column) for row in report]):
            width = max(map(len, [heading, *cells]))
            columns.append([text.rjust(width) for text in [heading, *cells]])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
