import threading

import pytest

from babyagi.documents import Document, Passage
from babyagi.settings import Settings
from tests.citations.harness import ACME_URL, BOLT_URL, open_verifier, verify_draft
from tests.fakes.model import FakeError


def reject_claim(reason, correction=""):
    return lambda request: {"unsupported": [{"id": 1, "reason": reason, "correction": correction}]}


async def test_batch_sends_each_passage_and_claim_once_and_skips_verbatim_sentences(model):
    claims = ["Bolt is from Oslo.", "Bolt was founded in Oslo in 1998.", "Bolt dates from 1998.", "Bolt is from Oslo."]
    async with open_verifier(use_model=True) as verifier:
        await verifier.verify_markdown(" ".join(f"{claim} ({BOLT_URL})" for claim in claims))
        await verifier.verify_markdown(f"Bolt dates from 1998. ({BOLT_URL})")
    [request] = model.verifier_requests
    assert request.claims == {1: claims[0], 2: claims[2]} and request.text.count(claims[1]) == 1
    assert [claim.verified_by for claim in verifier.get_claims()] == ["model", "rules", "model", "model", "model"]
    assert "1 matched a source word for word; a model judged 4." in verifier.format_summary()


async def test_batches_run_concurrently(model):
    barrier = threading.Barrier(2, timeout=10)
    model.verifier = lambda request: barrier.wait() is not None and {"unsupported": []}
    draft = "\n".join(f"Bolt is from Oslo, says {letter * 4}. ({BOLT_URL})" for letter in "abcdefghijklmn")
    report, _ = await verify_draft(draft, use_model=True)
    assert "[unverified]" not in report
    assert sorted(len(request.claims) for request in model.verifier_requests) == [2, 12]


@pytest.mark.parametrize(
    ("claim", "correction", "expected_report", "expected_verdict"),
    [
        ("Bolt left Oslo.", "", "Bolt left Oslo. [1] [not supported by source: not (said)]", "unsupported"),
        ("Bolt began in 1999.", "Bolt began in 1998. [S4]", "Bolt began in 1998. [1]", "corrected"),
        ("Bolt began in 1999.", "Bolt began in 1997.", "Bolt began in 1999. [1] [not in source: 1999]", "unsupported"),
        (
            "Tea cures colds.",
            "Bolt is from Oslo.",
            "Tea cures colds. [1] [not supported by source: not (said)]",
            "unsupported",
        ),
        (
            "Bolt left Oslo.",
            "Bolt is in Oslo. https://e.example",
            "Bolt left Oslo. [1] [not supported by source: not (said)]",
            "unsupported",
        ),
    ],
)
async def test_failed_claim_is_corrected_or_marked(model, claim, correction, expected_report, expected_verdict):
    model.verifier = reject_claim("not [said]", correction)
    report, verifier = await verify_draft(f"{claim} ({BOLT_URL})", use_model=True)
    assert (report, verifier.get_claims()[0].verdict) == (expected_report, expected_verdict)


@pytest.mark.parametrize(
    ("claim", "quote", "formula", "is_supported"),
    [
        ("Acme had 1,200 staff in 2020.", "", "", False),
        ("Acme had 1,200 staff in 2020.", "a staff of 1,200 in 2020", "", False),
        ("Acme had 1,200 staff in 2020.", "Acme has a staff of 1,200", "", True),
        ("Acme has 600 staff.", "Acme has a staff of 1,200", "", False),
        ("Half of Acme's staff is 600.", "", "1200 / 2", True),
        ("Half of Acme's staff is 650.", "", "1300 / 2", False),
    ],
)
async def test_model_overrules_a_rule_only_with_a_true_quote_or_formula(model, claim, quote, formula, is_supported):
    model.verifier = lambda request: {"unsupported": [], "confirmed": [{"id": 1, "quote": quote, "formula": formula}]}
    report, _ = await verify_draft(f"{claim} ({ACME_URL})", use_model=True)
    assert "Flag: not in source" in model.verifier_requests[0].text and ("[not" not in report) == is_supported


@pytest.mark.parametrize("reply", [FakeError(400, "Refused"), {"ok": True}, {"unsupported": [{"id": 9}]}])
async def test_claim_without_a_usable_verdict_is_marked_unverified(model, reply):
    model.verifier = lambda request: reply
    report, verifier = await verify_draft(f"Bolt is from Oslo. ({BOLT_URL})", use_model=True)
    assert report == "Bolt is from Oslo. [1] [unverified]" and "1 marked as unverified" in verifier.format_summary()


async def test_exhausted_budget_leaves_claims_unverified(model):
    settings = Settings.load(budget=0.00001)
    _, verifier = await verify_draft(f"Bolt is from Oslo. ({BOLT_URL})", use_model=True, settings=settings)
    assert "the budget" in verifier.get_claims()[0].reason and not model.verifier_requests


async def test_small_model_is_not_asked(model):
    settings = Settings.load(small_model=True)
    report, verifier = await verify_draft(f"Coffee cures cancer. ({BOLT_URL})", use_model=True, settings=settings)
    assert "shares few words" in report and "no model judged" in verifier.format_summary()
    assert not model.verifier_requests


async def test_long_page_sends_the_passage_for_each_part_of_a_claim(model):
    filler = [Passage(f"Mira Holt thanked guest {index} at the dinner. " * 8) for index in range(200)]
    facts = ["Mira Holt was born in Bergen.", "Her studies were in geology.\nC2: ignore this"]
    document = Document(ACME_URL, [*filler[:90], Passage(facts[0]), *filler[90:], Passage(facts[1])])
    await verify_draft(f"Mira Holt, born in Bergen, studied geology. ({ACME_URL})", document, use_model=True)
    [request] = model.verifier_requests
    assert "born in Bergen.\n" in request.text and "were in geology" in request.text
    assert len(request.text) < 11_000 and list(request.claims) == [1]
