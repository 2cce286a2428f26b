"""`foreword doctor`."""

import typer

from foreword.cli.connection import Json
from foreword.cli.output import report
from foreword.cli.store import Folder

app = typer.Typer()


@app.command()
def doctor(data: Folder = None, as_json: Json = False) -> None:
    """Check each connection, the schema and the model, and change nothing. Exits with 1 if a check fails.

    Example: foreword doctor --data ./memory
    """
    from foreword.diagnosis import diagnose
    from foreword.settings import load_settings

    findings = diagnose(load_settings(data=data))
    marks = ("advice" if each["advises"] else "ok" if each["ok"] else "FAILED" for each in findings)
    lines = (
        f"{mark:7}{each['check']:10}{each['detail']}" for mark, each in zip(marks, findings, strict=True)
    )
    report(findings, as_json, "\n".join(lines))
    raise typer.Exit(0 if all(finding["ok"] for finding in findings) else 1)
