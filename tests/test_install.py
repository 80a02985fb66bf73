"""The wheel alone: no extra, no checkout, and only the pinned requirements."""

import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.fakes.researcher import publish_town_pages, reply_as_researcher

pytestmark = pytest.mark.integration
ROOT = Path(__file__).parents[1]


def invoke_cli(*command, check=True):
    environment = os.environ | {"PYTHONPATH": ""}
    result = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    assert not (check and result.returncode), result.stderr
    return result


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    invoke_cli(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", directory, ROOT)
    return next(directory.glob("*.whl"))


@pytest.fixture(scope="module")
def installed_executable(wheel):
    directory = wheel.with_name("venv")
    scripts_directory = Path(sysconfig.get_path("scripts", "venv", {"base": directory}))
    invoke_cli(sys.executable, "-m", "venv", directory)
    invoke_cli(scripts_directory / "pip", "install", "--no-compile", "--constraint", ROOT / "requirements.txt", wheel)
    return scripts_directory / "babyagi"


def test_wheel_contains_every_package_file(wheel):
    files = (path for path in (ROOT / "babyagi").rglob("*") if path.is_file() and path.suffix != ".pyc")
    assert {path.relative_to(ROOT).as_posix() for path in files} <= set(zipfile.ZipFile(wheel).namelist())


def test_installed_wheel_runs_objective(installed_executable, model, web):
    model.responder = reply_as_researcher
    objective, facts = publish_town_pages(web, ["Towna", "Townb"])
    report = invoke_cli(installed_executable, "--objective", objective, "--output", "report.html").stdout
    assert all(fact in report and fact in Path("report.html").read_text(encoding="utf-8") for fact in facts)
    assert facts[0] in invoke_cli(installed_executable, "memory", "search", "Towna").stdout


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [("cluster", ["worker"]), ("mcp", ["--objective", "O", "--mcp", "a-server"])],
)
def test_missing_extra_error_includes_install_command(
    installed_executable, wheel, model, monkeypatch, extra, arguments
):
    if extra == "cluster":
        fake_host = f"127.0.0.1:{model.server_port}"
        monkeypatch.setenv("BABYAGI_DATABASE_URL", f"postgresql://{fake_host}/babyagi")
        monkeypatch.setenv("BABYAGI_CHROMA_URL", model.url)
        monkeypatch.setenv("BABYAGI_TEMPORAL_ADDRESS", fake_host)
    result = invoke_cli(installed_executable, *arguments, check=False)
    assert result.returncode == 2 and f'pip install "babyagi-chroma[{extra}] @ {wheel.as_uri()}"' in result.stderr
