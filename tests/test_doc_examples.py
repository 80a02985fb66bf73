"""Runs the examples of the README and docs/ against the fakes, in the order in which each page shows them."""

import io
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from babyagi.cli.app import app
from babyagi.models.client_config import load_model_config
from babyagi.settings import Settings
from babyagi.tools.mcp_settings import load_server_configs
from tests.fakes.model import FakeReply, make_tool_call_reply
from tests.fakes.pdf import make_pdf
from tests.loop.reply_scripts import DONE_PLAN, make_plan, script_by_role
from tests.test_docs import DOC_PAGES, ROOT

ANSWER = "The moon has 12 bridges."
# The pages whose examples run here, and text that they must print.
EXPECTED_OUTPUT_BY_PAGE = {
    "README.md": f"{ANSWER} [1]",
    "research.md": f"{ANSWER} [1]",
    "files.md": f"{ANSWER} [1]",
    "reports.md": "memo-2.docx",
    "citations.md": "[not in source: 13]",
    "runs.md": f"{ANSWER} [1]",
    "memory.md": "Count the bridges",
    "models.md": "fake-1",
    "tools.md": f"{ANSWER} [1]",
    "python.md": "Oslo",
    "chat.md": ANSWER,
    "flows.md": "THE MOON",
}
# tests/tools/test_tables.py and tests/loop/table/test_examples.py run these pages and compare their sample output.
SEPARATELY_TESTED_PAGES = {"data.md", "tables.md"}
# A command with one of these arguments needs a server or a provider's key, or never exits, so it is only parsed.
PARSE_ONLY_ARGUMENTS = {"serve", "worker", "mcp", "--detach", "--continuous", "--model"}


def list_code_blocks(page):
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"))


def list_examples(language):
    return [code for page in DOC_PAGES for name, code in list_code_blocks(page) if name == language]


def list_cli_arguments(script):
    """Return the arguments of each `babyagi` command in the shell `script`."""
    pattern = r"(?m)(?:^|&& |\| )(?:babyagi|python babyagi_chroma\.py)( .*)"
    return [shlex.split(line, comments=True) for line in re.findall(pattern, script.replace("\\\n", ""))]


def remove_callbacks(command):
    command.callback = None
    for subcommand in getattr(command, "commands", {}).values():
        remove_callbacks(subcommand)


def create_parser():
    """Return the CLI without its callbacks, so that it validates arguments and executes nothing."""
    command = typer.main.get_command(app)
    remove_callbacks(command)
    return command


@pytest.fixture
def example_files():
    """The files that the examples name. Each document contains ANSWER."""
    for directory in (Path("contracts"), Path("notes")):
        directory.mkdir()
        (directory / "moon.txt").write_text(ANSWER)
    for name in ("annual-report.pdf", "GENERALMILLS_2020_10K.pdf"):
        Path(name).write_bytes(make_pdf([ANSWER]))
    Path("draft.md").write_text(ANSWER.replace("12", "13"))
    Path("sales.csv").write_text("Month,Amount\nMay,12\n")
    shutil.copy(ROOT / "docs/page.png", "receipt.png")
    shutil.copytree(ROOT / "examples/flows", "examples/flows")


@pytest.fixture
def search_engine(web, monkeypatch):
    """A fake Tavily. Every query gets one hit that matches `--sites` and has its text, so no URL is fetched."""
    monkeypatch.delenv("SERPAPI_API_KEY")
    monkeypatch.setenv("EUROPE_PMC_URL", f"{web.url}/europe-pmc")
    monkeypatch.setenv("ARXIV_URL", f"{web.url}/arxiv")
    for name, value in web.get_engine_settings("tavily").items():
        monkeypatch.setenv(name.upper(), value)
    web.results[""] = [{"link": "https://example.edu/moon", "text": f"{ANSWER} " + "It has no river. " * 40}]


def reply_with_plan(request):
    return DONE_PLAN if "Count the bridges" in request.text else make_plan("Count the bridges")


def reply_with_answer(request):
    if "final_answer" in request.tools:
        if "717710" not in request.last_text:
            return make_tool_call_reply("get_population", city="Oslo")
        return FakeReply(calls=[("final_answer", {"name": "Oslo", "population": 717_710})])
    if "Read this receipt" in request.text:
        return {"shop": "Kiosk", "items": [{"name": "Tea", "price": 3}], "total": 3}
    if label_match := re.search(r"\[S\d+\](?= Source:)", request.text):
        return f"{ANSWER} {label_match[0]}"
    search_tool = next((name for name in ("search_files", "web_search") if name in request.tools), None)
    if request.task and search_tool and len(request.messages) <= 2:
        return make_tool_call_reply(search_tool, query="moon bridges")
    return f"{ANSWER} It is the moon."


@pytest.mark.parametrize(
    "page", [page for page in DOC_PAGES if page.name in EXPECTED_OUTPUT_BY_PAGE], ids=lambda page: page.name
)
def test_examples_run(page, example_files, search_engine, model, command, capsys, monkeypatch):
    model.responder = script_by_role(plan=reply_with_plan, execute=reply_with_answer, write=reply_with_answer)
    monkeypatch.setenv("OFFICE_KEY", "unused")
    if page.name == "memory.md":
        command("--objective", "Compare three home heat pumps")
    outputs = []
    namespace = {}

    def reset_stdin():
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"How many bridges?\n")))

    for language, code in list_code_blocks(page):
        if file_name_match := re.match(r"# (\w+\.\w+)\n", code):
            Path(file_name_match[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            reset_stdin()
            exec(code, namespace)
            outputs.extend(capsys.readouterr())
        elif language == "sh":
            for arguments in filter(PARSE_ONLY_ARGUMENTS.isdisjoint, list_cli_arguments(code)):
                if "RUN" in arguments:
                    arguments[arguments.index("RUN")] = re.search(r"\d{8}-\w+", command("runs").out)[0]
                reset_stdin()
                status, stdout, stderr = command(*arguments)
                assert status == 0, f"babyagi {shlex.join(arguments)}\n{stdout}{stderr}"
                outputs += [stdout, stderr]
    assert EXPECTED_OUTPUT_BY_PAGE[page.name] in "".join(outputs)


def test_every_runnable_example_has_a_test():
    for page in DOC_PAGES:
        has_runnable_example = any(
            language == "python" or any(map(PARSE_ONLY_ARGUMENTS.isdisjoint, list_cli_arguments(code)))
            for language, code in list_code_blocks(page)
        )
        assert has_runnable_example == (page.name in {*EXPECTED_OUTPUT_BY_PAGE, *SEPARATELY_TESTED_PAGES}), page.name


def test_the_cli_accepts_every_command(example_files):
    parser = create_parser()
    errors = []
    for page in DOC_PAGES:
        scripts = [code for language, code in list_code_blocks(page) if language == "sh"]
        # In prose, a command with no flag is a name, and may lack its required arguments.
        inline_commands = re.findall(r"`(babyagi [^`\n]+)`", page.read_text(encoding="utf-8"))
        scripts += [line if " --" in line else f"{line} --help" for line in inline_commands]
        for arguments in list_cli_arguments("\n".join(scripts)):
            try:
                parser.main(arguments, standalone_mode=False)
            except Exception as error:
                errors.append(f"{page.name}: babyagi {shlex.join(arguments)}: {error}")
    assert errors == []


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_shell_examples_are_valid_and_name_existing_scripts():
    script = "".join(list_examples("sh"))
    subprocess.run(["bash", "-n"], input=script, encoding="utf-8", check=True)
    paths = re.findall(r"python (\S+\.py)", script)
    paths += [f"benchmarks/{name}.py" for name in re.findall(r"python -m benchmarks\.(\w+)", script)]
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []


def test_configuration_examples_are_valid(command, monkeypatch):
    for name in ("OFFICE_KEY", "SHOP_TOKEN", "DEEPSEEK_API_KEY"):
        monkeypatch.setenv(name, "unused")
    for language, path in (("toml", "babyagi.toml"), ("yaml", "flows.yaml")):
        Path(path).write_text("".join(list_examples(language)), encoding="utf-8")
    assert load_model_config().roles["execute"] == "office"
    assert [server.name for server in load_server_configs(Settings.load(), include_config_file=True)] == ["shop"]
    assert "story" in command("flow", "list").out
    (client_config,) = map(json.loads, list_examples("json"))
    create_parser().main(client_config["mcpServers"]["babyagi"]["args"], standalone_mode=False)


def test_http_examples_name_existing_operations():
    operations = [
        re.sub(r"\{\w+\}", "[^/]+", f"{method.upper()} {path}")
        for path, methods in json.loads((ROOT / "openapi.json").read_text(encoding="utf-8"))["paths"].items()
        for method in methods
    ]
    text = "".join(page.read_text(encoding="utf-8") for page in DOC_PAGES)
    requests = re.findall(r"(?m)(?:^|`)(GET|POST|DELETE) (?:/v1/)?([\w./-]+)", text)
    for path, options in re.findall(r"(?m)^api '?([\w./-]+)(.*)", text):
        requests.append(("POST" if " --" in options else "GET", path))
    request_lines = [f"{method} /v1/{path}" for method, path in requests]
    assert request_lines and [line for line in request_lines if not re.fullmatch("|".join(operations), line)] == []
