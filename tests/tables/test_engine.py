import socketserver

import pytest
from scipy import stats

from babyagi.tables.engine import format_value, run_query
from babyagi.tables.schema import QueryLimits, TableError

XS, YS = [1, 2, 3, 5, 8, 13, 21, 34, 56], [2, 1, 4, 3, 9, 9, 30, 31, 70]
LABELS = "ababababa"


@pytest.fixture
def query(load_tables):
    lines = [f"{x},{y},{label}\n" for x, y, label in zip(XS, YS, LABELS, strict=True)]
    [table] = load_tables("x,y,label\n" + "".join(lines) + ",,a\n")
    return lambda sql, **limits: run_query(sql, {"my data": table, "t": table}, QueryLimits(**limits))


def test_select_pivot_and_summarize(query):
    assert query('SELECT sum(x) AS total FROM "my data";').rows == [["143"]]
    assert query("PIVOT (SELECT x, label FROM t) ON label USING sum(x)").rows == [["89", "54"]]
    assert query("SELECT count(copy), 'as (copy' FROM (SELECT x AS copy FROM t)").rows == [["9", "as (copy"]]
    assert len(query("SUMMARIZE t").rows) == 3


@pytest.mark.parametrize(
    "sql",
    [
        "FROM read_csv('{directory}/data.csv')",
        "FROM '{directory}/data.csv'",
        "FROM read_text('{directory}/data.csv')",
        "FROM glob('{directory}/*')",
        "FROM query('FROM read_blob(''{directory}/data.csv'')')",
        "FROM read_csv('{url}/data.csv')",
        "COPY t TO '{directory}/output'",
        "ATTACH '{directory}/output'",
        "FROM enable_logging(storage = 'file', storage_path = '{directory}/output')",
        "FROM enable_profiling(format = 'json', save_location = '{directory}/output')",
        "INSTALL httpfs FROM '{url}'",
        "SET enable_external_access = true",
        "DELETE FROM t",
        "WITH \"é日本\" AS /* c */ (Copy t TO '{directory}/load-0/0.parquet' (USE_TMP_FILE false)) SELECT 1",
        "WITH w AS\u00a0( -- c\nCOPY t TO '{directory}/load-0/0.parquet' (USE_TMP_FILE false)) PIVOT t ON x",
        "FROM \"json_execute_serialized_sql\"(json_serialize_sql('SELECT 1'))",
        "COPY (SELECT 1) TO '{directory}/load-0/0.parquet' (USE_TMP_FILE false)",
        "WITH w AS (COPY (SELECT 1) TO '{directory}/load-0/0.parquet' (USE_TMP_FILE false)) FROM w",
        "FROM query('COPY (SELECT 1) TO ''{directory}/load-0/0.parquet'' (USE_TMP_FILE false)')",
        "SELECT 1; DROP VIEW t",
        "",
    ],
)
def test_writes_and_external_access_are_refused(query, tmp_path, sql):
    requests = []
    content = (tmp_path / "load-0/0.parquet").read_bytes()
    with socketserver.TCPServer(("127.0.0.1", 0), lambda *request: requests.append(request)) as server:
        with pytest.raises(TableError):
            query(sql.format(directory=tmp_path, url=f"http://127.0.0.1:{server.server_address[1]}"), timeout_seconds=2)
        server.timeout = 0
        server.handle_request()
    assert not requests
    assert not (tmp_path / "output").exists()
    assert (tmp_path / "load-0/0.parquet").read_bytes() == content


def test_limits(query):
    with pytest.raises(TableError, match=r"timeout of 0\.2 seconds"):
        query("SELECT sum(hash(range)) FROM range(10_000_000_000_000)", timeout_seconds=0.2)
    with pytest.raises(TableError, match="memory limit of 30 MB"):
        query("SELECT len(list(range)) FROM range(100_000_000)", memory_megabytes=30)
    result = query("FROM range(10_000_000_000_000)", max_row_count=2)
    assert (result.rows, result.is_truncated) == ([["0"], ["1"]], True)
    assert not query("FROM range(2)", max_row_count=2).is_truncated


def test_error_suggests_a_column(query):
    with pytest.raises(TableError, match=r'Candidate bindings: .*"label"'):
        query("SELECT labels FROM t")


@pytest.mark.parametrize(
    ("call", "expected_result"),
    [
        ("shapiro(list(x))", stats.shapiro(XS)),
        ("normaltest(list(x))", stats.normaltest(XS)),
        ("anderson(list(x))", stats.anderson(XS, method="interpolate")),
        ("kstest_normal(list(x), 10, 20)", stats.kstest(XS, stats.norm(10, 20).cdf)),
        ("pearsonr(list(x), list(y))", stats.pearsonr(XS, YS)),
        ("ttest_1samp(list(x), 3)", stats.ttest_1samp(XS, 3)),
        ("ttest_ind(list(x) FILTER (label = 'a'), list(x) FILTER (label = 'b'))", stats.ttest_ind(XS[::2], XS[1::2])),
        ("ttest_welch(list(x), list(y))", stats.ttest_ind(XS, YS, equal_var=False)),
        ("f_oneway(list(x), list(label))", stats.f_oneway(XS[::2], XS[1::2])),
        ("chi2_contingency(list(x > 4), list(label))", stats.chi2_contingency([[2, 1], [3, 3]])),
    ],
)
def test_hypothesis_tests_skip_nulls(query, call, expected_result):
    [row] = query(f"SELECT unnest({call}) FROM t").rows
    assert list(map(float, row)) == pytest.approx([expected_result.statistic, expected_result.pvalue])


def test_population_skewness(query):
    assert float(query("SELECT skewness_pop(x) FROM t").rows[0][0]) == pytest.approx(stats.skew(XS))


@pytest.mark.parametrize(
    ("value", "expected_text"),
    [(0.1 + 0.2, "0.3"), (1200.0, "1200"), (123456789012.34, "123456789012.34"), (1.5e-9, "1.5e-09"), (-0.0, "0")],
)
def test_floats_are_formatted_without_rounding_noise(value, expected_text):
    assert format_value(value) == expected_text
