"""`foreword jobs`."""

import math
from typing import Annotated, Literal

import typer

from foreword.cli.connection import Cursor, Data, Json, Limit, connect
from foreword.cli.output import fields, listing, report, table
from foreword.errors import ForewordError, Invalid

app = typer.Typer()
jobs = typer.Typer()
app.add_typer(jobs, name="jobs")


@jobs.callback(invoke_without_command=True)
def _jobs(context: typer.Context, data: Data = None, as_json: Json = False) -> None:
    """See, run and retry background work.

    Example: foreword jobs
    """
    if context.invoked_subcommand is None:
        status(data, as_json)
    elif data or as_json:
        raise Invalid(f"put --data and --json after `{context.invoked_subcommand}`")


@jobs.command()
def status(data: Data = None, as_json: Json = False) -> None:
    """Show pending and failed work by job. This is the default.

    Example: foreword jobs status --json
    """
    with connect(data) as client:
        reply = client.status()
    rows = [
        {**job, "job": name, "oldest": f"{job['oldest_seconds']:.0f} s" if job["pending"] else None}
        for name, job in reply["jobs"].items()
    ]
    report(reply, as_json, table(rows, "job", "pending", "failed", "oldest", "last_success"))


@jobs.command()
def run(
    job: Literal["compress", "consolidate", "expire"],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Return once no work is pending, as --data always does.")
    ] = False,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Run a job now.

    Example: foreword jobs run expire --dry-run
    """
    with connect(data) as client:
        failed_before = client.status()["failed"]
        reply = client.run_job(job, dry_run=dry_run)
        if dry_run:
            examples = [fields(example).replace("\n", ", ") for example in reply["examples"]]
            text = "\n".join([fields(reply["counts"]) or "Nothing to do.", *examples])
        elif not (wait or data):
            text = "Queued."
        elif client.wait(math.inf)["failed"] > failed_before:
            raise ForewordError("some work failed: see `foreword jobs failures`")
        else:
            text = "Done."
    report(reply, as_json, text)


@jobs.command()
def failures(limit: Limit = 100, cursor: Cursor = None, data: Data = None, as_json: Json = False) -> None:
    """List work that was given up on.

    Example: foreword jobs failures
    """
    with connect(data) as client:
        page = client.list_failures(limit=limit, cursor=cursor)
    listing(page, as_json, "id", "job", "attempts", "queued_at", "error")


@jobs.command()
def retry(
    failure_id: Annotated[int | None, typer.Argument(help="Leave it out to retry them all.")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Queue failed work again.

    Example: foreword jobs retry 12
    """
    with connect(data) as client:
        reply = client.retry_failures(failure_id)
    if failure_id is not None and not reply["retried"]:
        raise Invalid("there is no failure with that id: see `foreword jobs failures`")
    report(reply, as_json, fields(reply))
