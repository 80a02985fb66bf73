"""SQL functions for the hypothesis tests that DuckDB lacks. Each has the name and defaults of its SciPy function."""

import re
import warnings
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from typing import Any

from duckdb import DuckDBPyConnection

type Sample = list[float | None]

_SAMPLE = "DOUBLE[]"
_RESULT = "STRUCT(statistic DOUBLE, p_value DOUBLE)"
_MAX_CONTINGENCY_CELL_COUNT = 1_000_000
# DuckDB's `skewness` has the sample correction, and it has no counterpart of `kurtosis_pop`.
_SKEWNESS_MACRO = """
    CREATE MACRO skewness_pop(x) AS skewness(x) * (count(x) - 2) / sqrt(count(x)::DOUBLE * (count(x) - 1))"""


def _call_scipy(name: str, *arguments: Any, **options: Any) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        result = getattr(import_module("scipy.stats"), name)(*arguments, **options)
    return {"statistic": float(result.statistic), "p_value": float(result.pvalue)}


def _drop_nulls(sample: Sample | None) -> list[float]:
    return [value for value in sample or () if value is not None]


def _drop_incomplete_pairs(left: list[Any], right: list[Any]) -> list[tuple[Any, Any]]:
    if len(left) != len(right):
        raise ValueError(f"paired lists must have equal lengths, not {len(left)} and {len(right)}")
    return [pair for pair in zip(left, right, strict=True) if None not in pair]


def _test_one_sample(name: str, **options: Any) -> tuple[Callable[..., Any], list[str]]:
    return lambda sample: _call_scipy(name, _drop_nulls(sample), **options), [_SAMPLE]


def _test_two_samples(name: str, **options: Any) -> tuple[Callable[..., Any], list[str]]:
    return lambda left, right: _call_scipy(name, _drop_nulls(left), _drop_nulls(right), **options), [_SAMPLE] * 2


def _test_pairs(name: str) -> tuple[Callable[..., Any], list[str]]:
    return lambda left, right: _call_scipy(name, *zip(*_drop_incomplete_pairs(left, right), strict=True)), [_SAMPLE] * 2


def _test_groups(name: str) -> tuple[Callable[..., Any], list[str]]:
    def run_test(values: Sample, labels: list[str | None]) -> dict[str, float]:
        groups: dict[str, list[float]] = {}
        for value, label in _drop_incomplete_pairs(values, labels):
            groups.setdefault(label, []).append(value)
        return _call_scipy(name, *groups.values())

    return run_test, [_SAMPLE, "VARCHAR[]"]


def _test_independence(left: list[str | None], right: list[str | None]) -> dict[str, float]:
    counts = Counter(_drop_incomplete_pairs(left, right))
    row_labels, column_labels = ({pair[index] for pair in counts} for index in (0, 1))
    if len(row_labels) * len(column_labels) > _MAX_CONTINGENCY_CELL_COUNT:
        raise ValueError(f"the contingency table has over {_MAX_CONTINGENCY_CELL_COUNT:,} cells")
    return _call_scipy("chi2_contingency", [[counts[row, column] for column in column_labels] for row in row_labels])


def _test_mean(sample: Sample, mean: float) -> dict[str, float]:
    return _call_scipy("ttest_1samp", _drop_nulls(sample), mean)


def _test_normal_fit(sample: Sample, mean: float, deviation: float) -> dict[str, float]:
    return _call_scipy("kstest", _drop_nulls(sample), import_module("scipy.stats").norm(mean, deviation).cdf)


_TESTS: dict[str, tuple[Callable[..., Any], list[str]]] = {
    **{name: _test_one_sample(name) for name in ("shapiro", "normaltest")},
    **{name: _test_two_samples(name) for name in ("ttest_ind", "mannwhitneyu", "ks_2samp")},
    **{name: _test_pairs(name) for name in ("pearsonr", "spearmanr", "ttest_rel", "wilcoxon")},
    **{name: _test_groups(name) for name in ("f_oneway", "kruskal", "levene")},
    "anderson": _test_one_sample("anderson", method="interpolate"),
    "ttest_welch": _test_two_samples("ttest_ind", equal_var=False),
    "ttest_1samp": (_test_mean, [_SAMPLE, "DOUBLE"]),
    "kstest_normal": (_test_normal_fit, [_SAMPLE, "DOUBLE", "DOUBLE"]),
    "chi2_contingency": (_test_independence, ["VARCHAR[]"] * 2),
}


def register_functions(connection: DuckDBPyConnection, sql: str) -> None:
    """Register only the functions that `sql` names, because a Python function makes DuckDB import NumPy."""
    words = set(re.findall(r"\w+", sql.lower()))
    if "skewness_pop" in words:
        connection.execute(_SKEWNESS_MACRO)
    for name in words & _TESTS.keys():
        function, parameter_types = _TESTS[name]
        import_module("scipy.stats")  # Before the query starts, so that the import does not count toward its timeout.
        types: list[Any] = [connection.sqltype(parameter_type) for parameter_type in parameter_types]
        connection.create_function(f"scipy_{name}", function, types, connection.sqltype(_RESULT))
        parameters = [f"argument_{index}" for index in range(len(types))]
        casts = ", ".join(
            f"{parameter}::{sql_type}" for parameter, sql_type in zip(parameters, parameter_types, strict=True)
        )
        connection.execute(f"CREATE MACRO {name}({', '.join(parameters)}) AS scipy_{name}({casts})")
