"""`foreword keys` and `foreword tenants`."""

import json
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from foreword.cli.connection import Json
from foreword.cli.output import emit, show
from foreword.cli.store import Folder, opened
from foreword.errors import Invalid

app = typer.Typer()
keys = typer.Typer(no_args_is_help=True, help="Manage API keys.\n\nExample: foreword keys list")
tenants = typer.Typer(
    no_args_is_help=True, help="Manage tenants' policies.\n\nExample: foreword tenants list"
)
app.add_typer(keys, name="keys")
app.add_typer(tenants, name="tenants")


@keys.command()
def create(
    tenant: Annotated[str, typer.Option(metavar="ID", help="A new name makes a new tenant.")] = "default",
    user: Annotated[str | None, typer.Option(metavar="ID", help="Reach only this user.")] = None,
    scope: Annotated[
        str | None, typer.Option(metavar="ID", help="Write to this scope, and read no other.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Change no memory.")] = False,
    read: Annotated[list[str] | None, typer.Option(metavar="COLLECTION", help="Grant reading it.")] = None,
    write: Annotated[list[str] | None, typer.Option(metavar="COLLECTION", help="Grant writing too.")] = None,
    label: Annotated[str | None, typer.Option(help="What it is for.")] = None,
    data: Folder = None,
    as_json: Json = False,
) -> None:
    """Print a new key. Only its digest is stored, so it cannot be shown again.

    Example: foreword keys create --tenant acme --read-only --label dashboard
    """

    from pydantic import TypeAdapter

    from foreword.contracts.fields import CollectionName, validating
    from foreword.engine import wall_clock
    from foreword.store.access import create_key
    from foreword.store.users import Access

    _check_ids({"--tenant": tenant, "--user": user, "--scope": scope, "--label": label})
    with validating():
        TypeAdapter(dict[str, list[CollectionName] | None]).validate_python(
            {"--read": read, "--write": write}
        )
    if write and read_only:
        raise Invalid("--write: a read-only key cannot write")
    access = Access(tenant, user, read_only, scope, reads=tuple(read or ()), writes=tuple(write or ()))
    with opened(data, create=True) as database, database.write() as connection:
        id, key = create_key(connection, access, label or "", wall_clock())
    if as_json:
        emit({"id": id, "key": key})
    else:
        typer.echo(f"Created {id}. Keep the key: it cannot be shown again.", err=True)
        typer.echo(key)


@keys.command("list")
def list_keys(data: Folder = None, as_json: Json = False) -> None:
    """Show every key's id and reach.

    Example: foreword keys list --json
    """
    from foreword.store import access

    with opened(data) as database, database.read() as connection:
        entries = access.list_keys(connection)
    if as_json:
        emit(entries)
        return
    for key in entries:
        rights = "revoked" if key["revoked_at"] else "read-only" if key["read_only"] else "read-write"
        reach = f"tenant {key['tenant']}" + (f", user {key['user_id']}" if key["user_id"] else "")
        reach += "".join(
            [*(f", reads {name}" for name in key["reads"]), *(f", writes {name}" for name in key["writes"])]
        )
        reach += f", scope {key['scope']}" if key["scope"] else ""
        show(f"{key['id']}  {key['created_at'][:10]}  {rights:10}  {reach}  {key['label']}".rstrip())


@keys.command()
def revoke(
    id: Annotated[str, typer.Argument(help="From `foreword keys list`.")], data: Folder = None
) -> None:
    """Refuse a key from its next request on.

    Example: foreword keys revoke key_5f2a09c1d4e7
    """
    from foreword.engine import wall_clock
    from foreword.store.access import revoke_key

    _check_ids({"ID": id})
    with opened(data) as database, database.write() as connection:
        revoke_key(connection, id, wall_clock())
    typer.echo(f"Revoked {id}.", err=True)


@tenants.command("list")
def list_tenants(data: Folder = None, as_json: Json = False) -> None:
    """Show each tenant's users, this month's spend on Claude, and where its policy differs from the default.

    Example: foreword tenants list --json
    """
    from foreword.engine import wall_clock
    from foreword.store import tenancy
    from foreword.store.policy import Policy

    with opened(data) as database, database.read() as connection:
        entries = tenancy.list_tenants(connection, wall_clock())
    if as_json:
        emit(entries)
        return
    default = _flat(Policy().model_dump())
    for entry in entries:
        policy = _flat(entry["policy"])
        chosen = [f"{name}={json.dumps(value)}" for name, value in policy.items() if value != default[name]]
        figures = [f"users: {entry['users']:,}", f"spent: ${entry['claude_dollars_this_month']:,.2f}"]
        show("  ".join([entry["tenant"], *figures, *chosen]))


@tenants.command("set")
def set_policy(
    tenant: str,
    changes: Annotated[list[str], typer.Argument(metavar="FIELD=VALUE...", help="`null` lifts a bound.")],
    data: Folder = None,
) -> None:
    """Change fields of a tenant's policy, and print the whole of it.

    Example: foreword tenants set acme requests_per_minute=600 allow_claude=false max_age_days=365
    """
    from foreword.contracts.fields import validating
    from foreword.store.masking import apply_policy
    from foreword.store.policy import Policy, Retention, lock_tenant, parse_policy

    _check_ids({"TENANT": tenant})
    if not all("=" in change for change in changes):
        raise Invalid("write each change as FIELD=VALUE, such as budget_tokens=4000")
    fields: dict[str, Any] = {
        name: None if value == "null" else value for name, value in (c.split("=", 1) for c in changes)
    }
    if "secret_patterns" in fields:  # it may be given several times
        given = (
            change.removeprefix("secret_patterns=") for change in changes if change.startswith("secret_p")
        )
        fields["secret_patterns"] = [pattern for pattern in given if pattern]
    horizons = {name: fields.pop(name) for name in Retention.model_fields if name in fields}
    with opened(data, create=True) as database, database.write() as connection:
        if horizons:
            kept = parse_policy(lock_tenant(connection, tenant).policy).retention
            fields["retention"] = kept.model_dump() | horizons
        with validating():
            policy = apply_policy(connection, tenant, Policy(**fields), datetime.now(UTC))
    emit(policy.model_dump())


def _flat(policy: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in (policy | policy["retention"]).items() if name != "retention"}


def _check_ids(given: dict[str, str | None]) -> None:
    from pydantic import TypeAdapter

    from foreword.contracts.fields import Id, validating

    with validating():
        TypeAdapter(dict[str, Id | None]).validate_python(given)
