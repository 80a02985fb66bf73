import json
from pathlib import Path

import pytest

import babyagi
from tests.fakes.model import FakeError
from tests.fakes.web import make_article

NOTES = "The harbour of Towna holds 240 boats. Its lighthouse was built in 1871."


@pytest.fixture
def draft(model, web):
    web.pages["/towna"] = make_article("Towna", "The river freezes in some winters.", "Towna has 11 bridges.")
    Path("notes.txt").write_text(NOTES)
    Path("draft.md").write_text(
        f"# Towna\n\nThe town has\n11 bridges.[^1] Its harbour holds 420 boats. The lighthouse dates from 1871.\n\n"
        f"It has a [castle]({web.url}/gone).\n\n[^1]: {web.url}/towna\n"
    )
    return "draft.md"


def test_document_is_checked_against_its_links_and_files(command, draft, web):
    status, output, _ = command("verify", draft, "--files", ".")
    assert status == 0
    assert "The town has 11 bridges. [1] Its harbour holds 420 boats. [2] [not in source: 420] " in output
    assert "The lighthouse dates from 1871. [2]\n" in output
    assert f"It has a castle. ({web.url}/gone) [unverified]" in output and "Could not be read: " in output
    assert "file:draft.md" not in output


def test_json_output_has_claims_and_the_document_is_never_reworded(command, draft, model):
    model.verifier = lambda request: {"unsupported": [{"id": 1, "reason": "no", "correction": "The town has bridges."}]}
    output = command("verify", draft, "--files", "notes.txt", "--json").out
    [event] = (event for event in map(json.loads, output.splitlines()) if event["type"] == "report_written")
    claim = event["claims"][0]
    assert (claim["text"], claim["verdict"]) == ("The town has 11 bridges.", "unsupported")
    assert event["body"][claim["start"] : claim["end"]].endswith("[1] [not supported by source: no]")


def test_python_function_verifies_the_cells_of_an_html_table(model):
    Path("notes.txt").write_text(NOTES)
    rows = "<tr><th>Town</th><th>Boats in the harbour</th></tr><tr><td>Towna</td><td>250</td></tr>"
    Path("draft.html").write_text(f"<html><body><p>The lighthouse dates from 1871.</p><table>{rows}</table>")
    report = babyagi.verify_document("draft.html", files=["notes.txt"], output="checked.html")
    assert [(claim.text, claim.verdict) for claim in report.claims] == [
        ("The lighthouse dates from 1871.", "supported"),
        ("250", "unsupported"),
    ]
    assert "not in source: 250" in Path("checked.html").read_text()


def test_limit_makes_the_run_partial_and_resume_completes_it(command, draft):
    status, output, _ = command("verify", draft, "--files", "notes.txt", "--budget", "0.00001")
    assert status == 3 and "11 bridges. [1] [unverified]" in output
    status, output, _ = command("resume", "--budget", "1")
    assert status == 0 and "11 bridges. [1] Its" in output


@pytest.mark.parametrize(
    ("name", "message"), [("missing.md", "There is no file"), ("plain.md", "--files"), (".env", "protected")]
)
def test_unusable_document_is_a_usage_error(command, model, name, message):
    Path("plain.md").write_text("Towna has 11 bridges.")
    Path(".env").write_text("")
    status, _, error = command("verify", name)
    assert status == 2 and message in error


def test_resume_asks_only_about_claims_without_a_verdict(command, model):
    Path("notes.txt").write_text(NOTES)
    Path("draft.md").write_text("\n\n".join(f"Boats fill the harbour, says {name * 4}." for name in "abcdefghijklmn"))
    model.verifier = lambda request: {"unsupported": []} if len(request.claims) > 2 else FakeError(400, "Refused")
    assert command("verify", "draft.md", "--files", "notes.txt").out.count("[unverified]") == 2
    model.verifier_requests.clear()
    model.verifier = lambda request: {"unsupported": []}
    assert "14 supported" in command("resume").out
    assert [len(request.claims) for request in model.verifier_requests] == [2]


def test_verifying_the_output_again_gives_the_same_claims(model):
    Path("boats.md").write_text("| Harbour | Boats |\n|---|---|\n| Towna | 240 |\n| Townb | 90 |")
    Path("draft.md").write_text("Towna has 420 boats. Towna has 240 boats and Townb 90, or 330 in all.")
    first_report = babyagi.verify_document("draft.md", files=["boats.md"], output="checked.md")
    assert [claim.verdict for claim in first_report.claims] == ["unsupported", "supported"]
    second_report = babyagi.verify_document("checked.md", files=["boats.md"])
    assert [claim.text for claim in second_report.claims] == [claim.text for claim in first_report.claims]
