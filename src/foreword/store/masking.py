"""Asking for what is already stored to be masked."""

import secrets
from datetime import datetime

from sqlalchemy import Connection

from foreword.store.payloads import MaskStored
from foreword.store.policy import Choices, Policy, change_policy, lock_tenant, parse_policy
from foreword.store.tables import users
from foreword.store.work import enqueue


def request_masking(connection: Connection, tenant: str, now: datetime, owner: int | None = None) -> None:
    """For one user, or for all of the tenant's."""
    chosen = users.c.tenant == tenant if owner is None else users.c.id == owner
    # Any negative cursor is the beginning. A new one tells a pass that is under way to start again.
    connection.execute(users.update().where(chosen).values(mask_after=-1 - secrets.randbits(62)))
    enqueue(connection, MaskStored(), "backfill", now, tenant=tenant, once=tenant, revive=True)


def apply_policy(connection: Connection, tenant: str, changes: Choices, now: datetime) -> Policy:
    """Change the policy. What it newly counts as secret is masked in what is stored, too."""
    before = parse_policy(lock_tenant(connection, tenant).policy).masking
    policy = change_policy(connection, tenant, changes)
    if policy.mask_secrets and (not before.enabled or set(policy.secret_patterns) - set(before.patterns)):
        request_masking(connection, tenant, now)
    return policy
