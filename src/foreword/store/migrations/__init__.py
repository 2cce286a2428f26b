"""The schema's revisions, for Alembic. `store/upgrade.py` runs them."""

from functools import cache

from alembic.config import Config
from alembic.script import ScriptDirectory


def configuration() -> Config:
    config = Config()
    config.set_main_option("script_location", "foreword.store:migrations")
    return config


@cache
def revisions() -> list[str]:
    """Oldest first."""
    return [each.revision for each in ScriptDirectory.from_config(configuration()).walk_revisions()][::-1]


def latest_revision() -> str:
    return revisions()[-1]
