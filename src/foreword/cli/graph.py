"""`foreword graph`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from foreword.cli.connection import Data, Json, UserId, connect
from foreword.cli.output import report, table
from foreword.errors import Invalid

app = typer.Typer()
graph = typer.Typer(
    help="Import and walk a user's graph.\n\nExample: foreword graph show Mira --user ada",
    no_args_is_help=True,
)
app.add_typer(graph, name="graph")

_ASSIGNED = {"id", "curated", "created_at"}  # in what `graph show --json` prints


@graph.command("import")
def import_graph(file: Path, user: UserId, data: Data = None, as_json: Json = False) -> None:
    """Add the edges {source, type, target} and entities {name, type?, description?} in a file.

    The file is JSON Lines, a JSON list, or {entities, edges}. If any of it is bad, none is stored.

    Example: foreword graph import team.jsonl --user ada
    """
    from foreword.contracts.graph import MAX_PER_CALL

    found: dict[str, list[Any]] = {"entities": [], "edges": []}
    for kind, value in _read(file):
        found[kind].append(value)
    if not any(found.values()):
        raise Invalid(f"{file}: holds no entities or edges")
    with connect(data) as client:
        for kind, values in found.items():
            for start in range(0, len(values), MAX_PER_CALL):
                client.add_to_graph(user, **{kind: values[start : start + MAX_PER_CALL]})
    counts = {kind: len(values) for kind, values in found.items()}
    report(counts, as_json, f"Imported entities: {counts['entities']:,}, edges: {counts['edges']:,}.")


@graph.command()
def show(
    user: UserId,
    entity: Annotated[str | None, typer.Argument(help="Where to start. Default: the newest edges.")] = None,
    hops: Annotated[int | None, typer.Option(help="How far to walk, from 1 to 4. Default: 2")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """List the edges around an entity, the nearest first.

    Example: foreword graph show Mira --user ada --hops 3
    """
    with connect(data) as client:
        found = client.get_graph(user, entity, hops=hops)
    report(found, as_json, table(found["edges"], "id", "source", "type", "target"))
    if found["truncated"] and not as_json:
        typer.echo("There is more: start from an entity, or take fewer hops.", err=True)


def _read(file: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    from foreword.contracts.fields import validating
    from foreword.contracts.graph import NewEdge, NewEntity

    for place, value in _objects(file):
        kind, shape = ("edges", NewEdge) if value.keys() & {"source", "target"} else ("entities", NewEntity)
        given = {name: item for name, item in value.items() if name not in _ASSIGNED}
        with validating(place):
            shape.model_validate(given)
        yield kind, given


def _objects(file: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    from foreword.transfer.files import objects_in, read_objects

    try:
        with file.open("rb") as opened:
            for place, value in read_objects(opened, str(file)):
                if value and value.keys() <= {"entities", "edges", "truncated"}:
                    yield from objects_in(value.get("entities", []), place, "entity")
                    yield from objects_in(value.get("edges", []), place, "edge")
                else:
                    yield place, value
    except OSError as error:
        raise Invalid(f"{file}: cannot be read: {error.strerror}") from None
