"""Reading and setting a tenant's policy, and one user's retention."""

import math

from sqlalchemy import Connection, select

from foreword.contracts.fields import Id
from foreword.engine import Engine
from foreword.errors import Forbidden
from foreword.store.masking import apply_policy
from foreword.store.policy import Choices, Policy, Retention, change_policy, policy_of
from foreword.store.tables import users
from foreword.store.users import Access, User, ensure_user, find_user, revise


class NewRetention(Retention):
    user_id: Id | None = None  # without it, the tenant's


def get_retention(engine: Engine, access: Access, user_id: str | None) -> Retention:
    with engine.db.read() as connection:
        user = find_user(connection, access, user_id) if user_id else None
        return user.retention if user else policy_of(connection, access.tenant).retention


def set_retention(engine: Engine, access: Access, new: NewRetention) -> Retention:
    """A user's retention stands in for the tenant's as a whole; with no field given, the tenant's applies.

    What the user's own key sets is kept apart, and only shortens that.
    """
    retention = Retention(**new.model_dump(exclude={"user_id"}, exclude_unset=True))
    engine.uses.flush()
    with engine.db.write() as connection:
        if new.user_id is None:
            access.admit_tenant()
            return change_policy(connection, access.tenant, Choices(retention=retention)).retention
        user = ensure_user(connection, access, new.user_id, engine.clock())
        if access.user is not None:
            _refuse_longer(connection, user, retention)
        column = "retention" if access.user is None else "chosen_retention"
        own = retention.model_dump_json() if retention.model_fields_set else None
        connection.execute(users.update().where(users.c.id == user.id).values({column: own}))
        revise(connection, user)
        return ensure_user(connection, access, new.user_id, engine.clock()).retention


def _refuse_longer(connection: Connection, user: User, asked: Retention) -> None:
    given = connection.scalar(select(users.c.retention).where(users.c.id == user.id))
    for name, limit in Retention.model_validate_json(given) if given else user.policy.retention:
        if limit and name in asked.model_fields_set and (getattr(asked, name) or math.inf) > limit:
            raise Forbidden(f"{name}: a key that is bound to a user can only shorten it, from {limit:g}")


def get_policy(engine: Engine, access: Access) -> Policy:
    with engine.db.read() as connection:
        return policy_of(connection, access.tenant)


def set_policy(engine: Engine, access: Access, changes: Choices) -> Policy:
    access.admit_tenant()
    engine.uses.flush()
    with engine.db.write() as connection:
        return apply_policy(connection, access.tenant, changes, engine.clock())
