from typing import get_args, get_type_hints

import pytest
from sqlalchemy import create_engine, literal, select

from foreword.store import rows
from foreword.store.sql import fetch
from foreword.store.tables import metadata

ROW_TYPES = [row_type for name, row_type in vars(rows).items() if name.endswith("Row")]


@pytest.mark.parametrize("row_type", ROW_TYPES)
def test_a_row_type_has_its_tables_columns(row_type):
    noun = row_type.__name__.removesuffix("Row").lower()
    [table] = [
        table for name, table in metadata.tables.items() if name in (noun, f"{noun}s", f"{noun[:-1]}ies")
    ]
    fields = [(name, type(None) in get_args(hint)) for name, hint in get_type_hints(row_type).items()]
    assert fields == [(column.name, column.nullable) for column in table.c]


def test_fetching_other_columns_than_the_types_fields_fails():
    with create_engine("sqlite://").connect() as connection, pytest.raises(TypeError, match="EvidenceRow"):
        fetch(connection, rows.EvidenceRow, select(literal(1).label("memory")))
