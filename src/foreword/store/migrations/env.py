"""Alembic runs this with the connection that `migrate` is given."""

from alembic import context

given = context.config.attributes
context.configure(connection=given["connection"], on_version_apply=lambda **_: given["after_step"]())
context.run_migrations()
