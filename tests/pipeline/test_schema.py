import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from foreword.errors import Unavailable
from foreword.store.tables import metadata


def test_the_migrations_build_the_declared_schema(service):
    with service.engine.db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_store_from_a_newer_version_is_refused(start):
    service = start()
    with service.engine.db.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'later'")
    service.stop()
    with pytest.raises(Unavailable, match="newer Foreword"):
        start()
