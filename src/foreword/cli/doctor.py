"""`foreword doctor`."""

import typer

from foreword.cli.connection import Json, emit, show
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
    if as_json:
        emit(findings)
    else:
        for finding in findings:
            show(f"{'ok' if finding['ok'] else 'FAILED':7}{finding['check']:10}{finding['detail']}")
    raise typer.Exit(0 if all(finding["ok"] for finding in findings) else 1)
