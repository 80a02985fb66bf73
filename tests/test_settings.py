"""Loading and validation of settings from arguments, the environment and .env."""

from pathlib import Path

import pytest

from babyagi.errors import SettingsError
from babyagi.settings import Settings, get_variable

EXAMPLE_ENV_PATH = Path(__file__).parents[1] / ".env.example"


def load_with_dotenv(text, encoding="utf-8", **arguments):
    Path(".env").write_bytes(text.encode(encoding))
    return Settings.load(**arguments)


def test_dotenv_comments_and_quotes_are_parsed():
    settings = load_with_dotenv(
        'LLM_MODEL=small-1  # cheaper\nOBJECTIVE="Compare C# with F# # briefly"\nSERPAPI_API_KEY=   # optional\n'
    )
    assert (settings.model, settings.objective) == ("small-1", "Compare C# with F# # briefly")
    assert settings.serpapi_api_key is None


@pytest.mark.parametrize(
    ("raw_value", "expected"),
    [
        ("Which heat pump ranks #1 for noise?", "Which heat pump ranks #1 for noise?"),
        ("Which ranks # 1 in #python?  # a comment", "Which ranks # 1 in #python?"),
        (" #1 heat pump", "#1 heat pump"),
        ("Compare C# with F# #", "Compare C# with F#"),
        ("   # required", None),
        (r'"Summarize \"C:\temp\notes\"" # a comment', r'Summarize "C:\temp\notes"'),
        (r'"Plan A:\nsteps:\n1"', "Plan A:\nsteps:\n1"),
    ],
)
def test_dotenv_objective_is_not_truncated_or_altered(raw_value, expected):
    assert (
        load_with_dotenv(f"# A comment with a = sign\n\nOBJECTIVE={raw_value}\r\nLLM_MODEL=m #cheaper\n").objective
        == expected
    )
    assert Settings.load().model == "m"


@pytest.mark.parametrize(
    ("raw_value", "expected"),
    [
        (r'"C:\temp\notes"', r"C:\temp\notes"),
        (r'"C:\\temp\\notes"', r"C:\temp\notes"),
        (r'"data\notes"  # a comment', r"data\notes"),
        (r"'\\server\team'", r"\\server\team"),
        (r"C:\Project #1\notes #comment", r"C:\Project #1\notes"),
    ],
)
def test_dotenv_windows_path_is_preserved(raw_value, expected):
    assert load_with_dotenv(f"BABYAGI_HOME={raw_value}\n").home == Path(expected).absolute()


def test_dotenv_foreign_variable_is_unescaped_unless_it_is_a_windows_path():
    load_with_dotenv('PEM_KEY="one\\ntwo"\nDATA_DIRECTORY="D:\\tables"\n')
    assert (get_variable("PEM_KEY"), get_variable("DATA_DIRECTORY")) == ("one\ntwo", "D:\\tables")


def test_the_sample_works_in_loaders_that_take_values_literally():
    text = EXAMPLE_ENV_PATH.read_text()
    literal_values = dict(line.split("=", 1) for line in text.splitlines() if line and not line.startswith("#"))
    assert literal_values and not any(character in value for value in literal_values.values() for character in "#\"'")
    assert load_with_dotenv(text).table_name == literal_values["TABLE_NAME"]
    known_variables = {
        variable for name in Settings.model_fields for variable in Settings.get_field_metadata(name)["variables"]
    }
    assert {
        line.lstrip("# ").split("=")[0] for line in text.splitlines() if "=" in line.split(" ", 2)[-1]
    } <= known_variables


def test_dotenv_accepts_lower_case_names():
    settings = load_with_dotenv("llm_model=small-1\nOBJECTIVE=This\nobjective=That\n")
    assert (settings.model, settings.objective) == ("small-1", "This")


def test_dotenv_accepts_bom_and_crlf():
    settings = load_with_dotenv("OPENAI_API_KEY=sk-windows-0123456789\r\nTABLE_NAME=notes\r\n", "utf-8-sig")
    assert (settings.openai_api_key.get_secret_value(), settings.table_name) == ("sk-windows-0123456789", "notes")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf_16_dotenv_is_rejected_with_its_encoding(encoding):
    with pytest.raises(SettingsError, match=r"\.env is saved as UTF-16"):
        load_with_dotenv("OPENAI_API_KEY=sk-1\n", encoding)


def test_precedence_is_argument_then_environment_then_dotenv(monkeypatch):
    monkeypatch.setenv("FIRST_TASK", "from the environment")
    monkeypatch.setenv("BABYAGI_BUDGET", "2")
    monkeypatch.setenv("TABLE_NAME", " ")
    settings = load_with_dotenv("INITIAL_TASK=from the file\nTABLE_NAME=${HOME}\nBABYAGI_BUDGET=3", budget="$0.50")
    assert (settings.initial_task, settings.table_name, settings.budget) == ("from the environment", "${HOME}", 0.5)


def test_dotenv_of_original_babyagi_is_accepted():
    settings = load_with_dotenv(
        "# API CONFIG\nOPENAI_API_MODEL=gpt-3.5-turbo\nOPENAI_TEMPERATURE=0.0\nOPENAI_API_BASE=http://localhost:9/v1/\n"
        "RESULTS_STORE_NAME=baby-agi-test-table\nPINECONE_API_KEY=\nCOOPERATIVE_MODE=none # local\n"
        "export OBJECTIVE = Solve world hunger\nFIRST_TASK=Make a list\n"
    )
    assert (settings.model, settings.temperature, settings.openai_base_url) == (
        "gpt-3.5-turbo",
        0,
        "http://localhost:9/v1",
    )
    assert (settings.table_name, settings.initial_task) == ("baby-agi-test-table", "Make a list")
    assert settings.objective == "Solve world hunger"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("BABYAGI_BUDGET=lots", "BABYAGI_BUDGET in .env is 'lots'"),
        ("BABYAGI_BUDGET=inf", "finite"),
        ("BABYAGI_WORKERS=0", "greater than or equal to 1"),
        ("BABYAGI_PRICE=1,2", "input,cached,output"),
        ("OPENAI_BASE_URL=localhost:1", "http://"),
        ("OPENAI_API_KEY=sk-“secret”", "OPENAI_API_KEY in .env is wrong"),
        ('A=1\n\nOBJECTIVE="never closed', "Line 3 of .env"),
    ],
)
def test_invalid_setting_error_names_the_variable(line, message):
    with pytest.raises(SettingsError, match=message):
        load_with_dotenv(line)


def test_dotenv_key_is_bound_to_its_base_url(monkeypatch):
    dotenv_text = "OPENAI_API_KEY=sk-file\nOPENAI_BASE_URL=http://other.example/v1"
    monkeypatch.setenv("OPENAI_API_KEY", "sk-shell")
    assert load_with_dotenv(dotenv_text).openai_api_key.get_secret_value() == "sk-file"
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://third.example/v1")
    with pytest.raises(SettingsError, match="belongs to another address"):
        load_with_dotenv(dotenv_text)
