import itertools

import pytest

from babyagi.tables.engine import execute_query
from babyagi.tables.loader import load_file
from babyagi.tables.schema import QueryLimits


@pytest.fixture
def load_tables(tmp_path):
    """Returns a function that loads a path, or writes text or bytes to a file named `name` and loads that."""
    counter = itertools.count()

    def load(content, name="data.csv"):
        path = tmp_path / name
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            path = content
        return load_file(path, tmp_path / f"load-{next(counter)}")

    return load


@pytest.fixture
def select_rows():
    return lambda table, sql="FROM t": execute_query(sql, {"t": table}, QueryLimits())[1]
