import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from babyagi import Flow
from babyagi.api import runs
from babyagi.api.flows import Context, Flows, format_run_title
from babyagi.settings import Settings

FLOW_FILE_CONTENTS = {
    "flows.yaml": "flows:\n  问候:\n    steps:\n      - prompt: |\n          Привет\n          {{ text }}\n",
    "flows.toml": '[[flows."问候".steps]]\nprompt = """\nПривет\n{{ text }}\n"""\n',
    "flows.json": '{"flows": {\n\t"问候": {"steps": ["Привет\\n{{ text }}"]}}}\n',
}
FLOW_FILE_CONTENTS["babyagi.toml"] = FLOW_FILE_CONTENTS["flows.toml"] + "[roles]\n"


@pytest.mark.parametrize("name", FLOW_FILE_CONTENTS)
def test_all_formats_load_with_bom_and_crlf(model, name):
    Path(name).write_bytes(FLOW_FILE_CONTENTS[name].replace("\n", "\r\n").encode("utf-8-sig"))
    Flow.load("问候").run("月")
    assert model.requests[0].last_text == "Привет\n月"


def test_yaml_ambiguous_scalars_remain_strings():
    Path("flows.yaml").write_text(
        "flows: {f: {memory: {a: no, b: 12:30, c: 007, d: 2026-01-02, e: 3}, steps: [{function: f}]}}"
    )
    memory = Flow.load("f", functions={"f": str.upper}).run().memory
    assert memory == {"a": "no", "b": "12:30", "c": "007", "d": "2026-01-02", "e": 3}


def test_flows_from_different_sources_can_be_combined(model):
    model.responder = lambda request: request.last_text
    Path("babyagi.toml").write_text('[flows.a]\nsteps = ["{{ text }}a"]')
    Path("b.yml").write_text("flows: {b: {steps: [{flow: a}, '{{ text }}b']}}")
    flow_definitions = {"flows": {"c": {"steps": [{"flow": "b"}, str.upper]}}}
    assert (
        Flow("d", [{"flow": "c"}, Flow("e", ["{{ text }}e"])], using=["b.yml", flow_definitions]).run("-").text
        == "-ABe"
    )


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("- promt: Hi", "line 5 (flow f, step 2, promt): there is no key 'promt'. Did you mean 'prompt'?"),
        (
            "- {prompt: Hi, client: fsat}",
            "line 5 (flow f, step 2, client): there is no client 'fsat'. Did you mean 'fast'?",
        ),
        ("- Use {{ stroy }}", "line 5 (flow f, step 2, prompt): there is no variable 'stroy'. Did you mean 'story'?"),
        ("- Use {{ memory.stroy }}", "Did you mean 'story'?"),
        ("- {prompt: Hi, when: stroy}", "(flow f, step 2, when): there is no variable"),
        ("- Use {{ end }}\n    - {name: end, prompt: Hi}", "not made until this step or a later one"),
        ("- Use {{ item }}", "only in a step with `each`"),
        ("- Use {{ text | lowr }}", "No filter named 'lowr'"),
        ("- flow: g\n  g:\n    steps: [{prompt: Hi, tools: f}]", "in the cycle f -> g -> f"),
        ("- flow: g\n  g:\n    inputs: [tone]\n    steps: [Hi]", "g needs tone"),
        ("- function: os.system", "there is no function 'os.system'"),
        ("- {prompt: Hi, tools: [web_serch]}", "Did you mean 'web_search'?"),
        ("- {prompt: Hi, flow: f}", "it has prompt and flow"),
        ("- {function: g, tools: [a]}", "tools goes only with prompt"),
        ("- {prompt: Hi, name: my step}", "'my_step'"),
        ("- {prompt: Hi, validate: {regex: '('}}", "validator 1, regex): it is not a valid regular expression"),
        ("- {prompt: Hi, validate: {contains: 1.10}}", "put it in quotes"),
        ("- {prompt: Hi, validate: {schema: {type: strng}}}", "it is not a valid JSON Schema"),
        ("- {prompt: Hi, validate: {schema: {$ref: other.json}}}", "not inside this schema"),
        ("- prompt: {{ text }}", "line 5, is not valid YAML: found unhashable key. Put quotes around"),
        ("- prompt: A\n      prompt: B", "line 6: 'prompt' is already on line 5"),
        ("- !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        ("- &a [*a]", "aliases repeat too much"),
    ],
)
def test_validation_error_has_location_and_precedes_any_request(model, command, steps, message):
    yaml_prefix = "flows:\n  f:\n    steps:\n    - {name: story, prompt: Go}\n    "
    Path("flows.yaml").write_text(f"{yaml_prefix}{steps}\nclients: {{fast: {{model: m}}}}\n")
    for arguments in (["check"], ["run", "f", "x"]):
        status, stdout, stderr = command("flow", *arguments)
        assert (status, stdout) == (2, "") and "flows.yaml" in stderr and message in stderr
    assert not model.requests and not command("runs").out


@pytest.mark.parametrize(
    ("name", "text", "expected_hint"),
    [
        ("F.TOML", "```toml\n[flows]\n```", "Remove the ``` lines"),
        ("f.toml", "flows =\xa0{}", "no-break spaces"),
        ("f.json", '{"flows": {},\n}', "a comma before"),
        ("f.json", '{"flows": [1, ]}', "a comma before"),
        ("f.json", '{"flows": {}, "flows": {}}', "stands twice"),
        ("f.yaml", "flows:\n\tf: {}", "not tabs"),
    ],
)
def test_syntax_error_includes_a_hint(command, name, text, expected_hint):
    Path(name).write_text(text, encoding="utf-8")
    status, _, stderr = command("flow", "list", "--from", name)
    assert status == 2 and name in stderr and expected_hint in stderr


def test_duplicate_flow_definition_is_rejected(command):
    Path("a.json").write_text('{"flows": {"f": {"steps": ["A"]}}}')
    Path("b.toml").write_text('flows.f.steps = ["B"]')
    assert "defined in a.json and in b.toml" in command("flow", "list", "-f", "a.json", "-f", "b.toml").err


def test_missing_api_key_fails_before_the_first_step(model, command):
    client = {"model": "m", "base_url": model.url, "api_key": "${SECOND_KEY}"}
    flow = {"steps": ["Go", {"prompt": "On", "client": "second"}]}
    Path("flows.json").write_text(json.dumps({"clients": {"second": client}, "flows": {"f": flow}}))
    status, _, stderr = command("flow", "run", "f", "x")
    assert status == 2 and "SECOND_KEY" in stderr and not model.requests


def test_literal_api_key_is_not_stored_and_is_reloaded_on_resume(model, command):
    client = {"model": "m", "base_url": model.url, "api_key": model.api_key}
    flow = {"client": "own", "steps": [{"prompt": "Go", "validate": {"contains": "b"}, "retries": 0}]}
    Path("mine.json").write_text(json.dumps({"clients": {"own": client}, "flows": {"f": flow}}))
    model.script = ["a", "b"]
    assert command("flow", "run", "f", "x", "--from", "mine.json").status == 1
    assert command("resume")[:2] == (0, "b\n")
    assert not any(model.api_key.encode() in path.read_bytes() for path in Path(".babyagi").glob("journal*"))


async def test_spec_executes_after_its_file_is_deleted(model):
    Path("mine.toml").write_text('[flows.f]\ndescription = "Greets."\nsteps = ["Greet {{ text }}"]')
    settings = Settings.load()
    flows = Flows(settings, ["mine.toml"])
    assert flows.describe() == [{"name": "f", "description": "Greets.", "inputs": [], "steps": 1, "file": "mine.toml"}]
    spec = flows.spec("f", Context(text="me"))
    Path("mine.toml").unlink()
    with runs.open_journal(settings) as journal:
        run_id = runs.create(journal, settings, "flow", format_run_title(spec), spec)
        assert not model.requests
        assert (await runs.execute_run(journal, run_id, settings, runs.RunHooks())).text == "Hello."
    assert model.requests[0].last_text == "Greet me"


def test_editor_schema_accepts_examples_and_rejects_unknown_keys(command):
    schema_validator = jsonschema.Draft202012Validator(json.loads(command("flow", "schema").out))
    for name in ("story.yaml", "receipt.json"):
        schema_validator.validate(yaml.safe_load((Path(__file__).parents[2] / "examples/flows" / name).read_text()))
    assert schema_validator.is_valid({"flows": {"f": {"steps": ["Hi"]}}})
    assert not schema_validator.is_valid({"flows": {"f": {"steps": [{"promt": "Hi"}]}}})
