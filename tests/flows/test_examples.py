import base64
import json
import re
from pathlib import Path

from tests.fakes.model import FakeModel
from tests.fakes.researcher import generate_town_names, publish_town_pages, reply_as_researcher

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples/flows"


def test_a_story_is_translated_by_a_second_client(model, command, monkeypatch):
    translator = FakeModel(lambda request: "# Der Mond")
    translator.api_key = "sk-translator-0123456789"
    monkeypatch.setenv("TRANSLATOR_BASE_URL", translator.url)
    monkeypatch.setenv("TRANSLATOR_API_KEY", translator.api_key)
    model.script = ["# The Moon", {"reason": "It is.", "passed": True}]
    try:
        result = command(
            "flow", "run", "story", "the moon", "-f", EXAMPLES_DIRECTORY / "story.yaml", "--set", "language=German"
        )
    finally:
        translator.close()
    assert result[:2] == (0, "# Der Mond\n") and command("show").out == result.out
    assert [request.last_text for request in translator.requests] == ["Translate into German:\n\n# The Moon"]


def test_a_receipt_becomes_validated_json(model, command):
    image = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
    Path("receipt.png").write_bytes(image)
    receipt = {"shop": "Café", "items": [{"name": "Tea", "price": 2.5}], "total": 2.5}
    model.script = [receipt | {"total": "2,50"}, receipt]
    status, stdout, _ = command(
        "flow", "run", "receipt", "", "-f", EXAMPLES_DIRECTORY / "receipt.json", "--image", "receipt.png"
    )
    assert status == 0 and json.loads(stdout) == receipt and "$.total" in model.requests[1].last_text
    assert all(base64.b64encode(image).decode() in json.dumps(request.messages) for request in model.requests)


def test_each_company_is_researched_and_then_tabulated(model, web, command):
    names = generate_town_names(3)
    _, facts = publish_town_pages(web, *([name] for name in names))

    def build_reply(request):
        if "one Markdown table" not in request.last_text:
            return reply_as_researcher(request)
        rows = re.findall(r'(?s)company="(\w+)">.*?has (\d+) bridges', request.last_text)
        return "| Company | Bridges |\n|---|---|\n" + "\n".join(f"| {name} | {count} |" for name, count in rows)

    model.responder = build_reply
    tool_flags = ["--load-tools", EXAMPLES_DIRECTORY / "functions.py"]
    arguments = ["run", "companies", ", ".join(names), "-f", EXAMPLES_DIRECTORY / "companies.toml", *tool_flags]
    stopped_result = command("flow", *arguments, "--max-searches", "2")
    assert stopped_result[:2] == (3, "") and "--max-searches N" in stopped_result.err
    assert "--load-tools" in command("resume").err
    status, stdout, _ = command("resume", "--max-searches", "9", *tool_flags)
    rows = [f"| {fact.split()[0]} | {fact.split()[2]} |" for fact in facts]
    assert status == 0 and stdout.splitlines() == ["| Company | Bridges |", "|---|---|", *rows]
    assert len(web.searches) == 3 and command("show").out == stdout


def test_objective_step_uses_its_client_and_reports_partial_status(model, web, command):
    model.responder = reply_as_researcher
    client = {"model": "other", "base_url": model.url, "api_key": "${OPENAI_API_KEY}"}
    flow = {"steps": [{"objective": "Count the bridges of {{ text }}", "client": "other"}]}
    Path("flows.json").write_text(json.dumps({"clients": {"other": client}, "flows": {"f": flow}}))
    status, stdout, stderr = command("flow", "run", "f", "Townaaa")
    assert status == 3 and stdout.count("No source could be found") == 1 and "is partial (no sources)" in stderr
    assert {request.body["model"] for request in model.requests} == {"other"}
