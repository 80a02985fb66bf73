"""The tools `query_tables` and `create_chart`."""

import re
from collections.abc import Iterable

from langchain_core.tools import BaseTool

from babyagi.concurrency import run_in_thread
from babyagi.errors import ToolError
from babyagi.events import Json
from babyagi.redaction import redact_secrets
from babyagi.reports import Derivation
from babyagi.retrieval.labels import get_label_registry
from babyagi.run import get_current_run
from babyagi.sources.urls import make_file_uri
from babyagi.tables.descriptions import render_result
from babyagi.tables.jobs import run_chart_job, run_query_job
from babyagi.tables.schema import ChartKind, ChartSpec, QueryLimits, QueryResult, TableError
from babyagi.text import collapse_whitespace, compute_digest
from babyagi.tools.base import SOURCE_LABEL_KEY, ToolPolicy, create_builtin_tool, get_tool_context
from babyagi.tools.table_catalog import TableCatalog, run_table_job
from babyagi.tools.workspace import Workspace

QUERY_TOOL_NAME = "query_tables"
TABLE_TOOL_NAMES = (QUERY_TOOL_NAME, "create_chart")
QUERIED_FILES_KEY = "queried_files"  # In an artifact: the URIs of the files whose tables were queried.
QUERY_LIMITS = QueryLimits()
# Added to the description only in a run that has tables, since it is billed on every request.
SQL_GUIDE = """\
Compute and round every figure in SQL, and name each column. Send independent queries together. DuckDB has SUMMARIZE, \
PIVOT, QUALIFY, COLUMNS(*), FILTER, median, quantile_cont, mode, corr, regr_slope, regr_r2, stddev, skewness and \
kurtosis (sample; excess), and the population forms stddev_pop, skewness_pop, kurtosis_pop. SciPy's tests take lists, \
skip NULLs and return {statistic, p_value}, as in pearsonr(list(x), list(y)): of one list, shapiro, normaltest, \
anderson; of two, pearsonr, spearmanr, ttest_ind, ttest_welch, ttest_rel, mannwhitneyu, wilcoxon, ks_2samp, \
chi2_contingency; of values and group labels, f_oneway, kruskal, levene; ttest_1samp(list, mean); \
kstest_normal(list, mean, sd)."""
_MAX_CHART_ROW_TOKENS = 600
_MAX_ERROR_LISTING_TOKENS = 500
_MAX_SLUG_CHARS = 40
_CHART_LINK_PATTERN = re.compile(
    r"^Saved\. The report shows it as (!\[[^\]\n]*\]\((chart-[\w-]+\.png)\))$", re.MULTILINE
)


def create_query_tool(catalog: TableCatalog) -> BaseTool:
    async def query_tables(sql: str) -> tuple[str, Json]:
        """Run one DuckDB SELECT on the tables. A data file is a table named after its stem."""
        tables, file_names = await catalog.resolve_tables(sql)
        try:
            result = await run_table_job(run_query_job, sql, tables, QUERY_LIMITS)
        except TableError as error:
            raise _add_table_listing(error, catalog) from None
        return await _register_result(catalog, sql, result, file_names, get_tool_context().max_result_tokens)

    tool = create_builtin_tool(query_tables, "reads")
    return tool.model_copy(update={"description": f"{tool.description} {SQL_GUIDE}"}) if catalog.has_tables else tool


def create_chart_tool(catalog: TableCatalog, workspace: Workspace) -> BaseTool:
    async def create_chart(
        sql: str, kind: ChartKind, title: str, x_label: str = "", y_label: str = ""
    ) -> tuple[str, Json]:
        """Chart a SELECT of x and a number per series, or of x, a series name and a number. Put units in labels."""
        tables, file_names = await catalog.resolve_tables(sql)
        spec = ChartSpec(kind, *map(collapse_whitespace, (title, x_label, y_label)))
        try:
            result, png = await run_table_job(run_chart_job, sql, tables, QUERY_LIMITS, spec)
        except TableError as error:
            raise _add_table_listing(error, catalog) from None
        name = _make_chart_name(spec.title)
        async with workspace.lock:
            path = await run_in_thread(workspace.resolve_path, name)
            if await workspace.is_user_file(path):
                raise ToolError(f"{name} is a file of the user's. Choose another `title`.")
            await workspace.write_file(path, png)
        max_tokens = min(_MAX_CHART_ROW_TOKENS, get_tool_context().max_result_tokens // 2)
        text, artifact = await _register_result(catalog, sql, result, file_names, max_tokens)
        alt_text = re.sub(r"[\[\]\\<>`]", "", spec.title)
        return f"Saved. The report shows it as ![{alt_text}]({name})\n{text}", artifact

    return create_builtin_tool(create_chart, "writes", ToolPolicy(is_idempotent=True))


def find_chart_links(tool_outputs: Iterable[str]) -> dict[str, str]:
    """Return the Markdown image of each chart that `tool_outputs` report, by file name."""
    return {match[2]: match[1] for output in tool_outputs if (match := _CHART_LINK_PATTERN.match(output))}


def _make_chart_name(title: str) -> str:
    """Return an ASCII name that depends only on `title`, so that drawing a chart again replaces it."""
    slug = "-".join(re.findall("[a-z0-9]+", title.lower()))[:_MAX_SLUG_CHARS]
    return f"chart-{slug}-{compute_digest(title)[:4]}.png".replace("--", "-")


def _add_table_listing(error: TableError, catalog: TableCatalog) -> ToolError:
    if not str(error).startswith("Catalog Error: Table"):
        return error
    listing = catalog.describe_tables(_MAX_ERROR_LISTING_TOKENS) or "There are no tables."
    return ToolError(f"{str(error).splitlines()[0]}\n{listing}")


async def _register_result(
    catalog: TableCatalog, sql: str, result: QueryResult, file_names: list[str], max_tokens: int
) -> tuple[str, Json]:
    """Make `result` a citable source whose reference shows `sql`. Return its text and the tool's artifact."""
    text = redact_secrets(render_result(result, max_tokens))
    title = f"Query of {', '.join(file_names)}" if file_names else "Query"
    registry = await get_label_registry(get_current_run())
    input_hashes = await registry.hash_files(catalog.list_input_paths(file_names))
    derivation = Derivation("sql", redact_secrets(sql.strip()), text)
    label = registry.register_tool_output(title, text, derivation, input_hashes)
    return text, {SOURCE_LABEL_KEY: label, QUERIED_FILES_KEY: list(map(make_file_uri, file_names))}
