"""`foreword keys` and `foreword tenants`."""

import json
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
    from foreword.contracts.fields import CollectionName, Id
    from foreword.engine import wall_clock
    from foreword.store.access import create_key
    from foreword.store.users import Access

    _check(Id, {"--tenant": tenant, "--user": user, "--scope": scope, "--label": label})
    _check(list[CollectionName], {"--read": read, "--write": write})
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
        bounds = [("tenant", key["tenant"]), ("user", key["user_id"])]
        bounds += [("reads", name) for name in key["reads"]] + [("writes", name) for name in key["writes"]]
        reach = ", ".join(f"{what} {name}" for what, name in [*bounds, ("scope", key["scope"])] if name)
        show(f"{key['id']}  {key['created_at'][:10]}  {rights:10}  {reach}  {key['label']}".rstrip())


@keys.command()
def revoke(
    id: Annotated[str, typer.Argument(help="From `foreword keys list`.")], data: Folder = None
) -> None:
    """Refuse a key from its next request on.

    Example: foreword keys revoke key_5f2a09c1d4e7
    """
    from foreword.contracts.fields import Id
    from foreword.engine import wall_clock
    from foreword.store.access import revoke_key

    _check(Id, {"ID": id})
    with opened(data) as database, database.write() as connection:
        revoke_key(connection, id, wall_clock())
    typer.echo(f"Revoked {id}.", err=True)


@tenants.command("list")
def list_tenants(data: Folder = None, as_json: Json = False) -> None:
    """Show each tenant's users, this month's spend on models, and how its policy differs from the default.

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
    from foreword.contracts.fields import Id, validating
    from foreword.engine import wall_clock
    from foreword.store.masking import apply_policy
    from foreword.store.policy import Policy, Retention, lock_tenant, parse_policy

    _check(Id, {"TENANT": tenant})
    if not all("=" in change for change in changes):
        raise Invalid("write each change as FIELD=VALUE, such as budget_tokens=4000")
    pairs = [change.split("=", 1) for change in changes]
    fields: dict[str, Any] = {name: None if value == "null" else value for name, value in pairs}
    if "secret_patterns" in fields:  # it may be given several times
        given = (value for name, value in pairs if name == "secret_patterns")
        fields["secret_patterns"] = [pattern for pattern in given if pattern not in ("", "null")]
    horizons = {name: fields.pop(name) for name in Retention.model_fields if name in fields}
    with opened(data, create=True) as database, database.write() as connection:
        if horizons:
            kept = parse_policy(lock_tenant(connection, tenant).policy).retention
            fields["retention"] = kept.model_dump() | horizons
        with validating():
            policy = apply_policy(connection, tenant, Policy(**fields), wall_clock())
    emit(policy.model_dump())


def _flat(policy: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in (policy | policy["retention"]).items() if name != "retention"}


def _check(shape: Any, options: dict[str, Any]) -> None:
    from pydantic import TypeAdapter

    from foreword.contracts.fields import validating

    with validating():
        TypeAdapter(dict[str, shape | None]).validate_python(options)
