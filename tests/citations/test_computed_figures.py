import re

import pytest

from babyagi.documents import Document, Passage
from babyagi.reports import Derivation
from babyagi.retrieval.labels import get_label_registry
from babyagi.run import get_current_run
from tests.citations.harness import ACME_URL, BOLT_URL, open_verifier, show_passages, verify_draft

ACCOUNTS = Document(
    "file:accounts.pdf",
    [
        Passage("Kiosks | 2024 | 2023\nAirport | 11 | 9\nHarbour | 30 | 25\nTotal | 863 | 874", page=1),
        Passage("(In millions)", page=2),
        Passage("Item | 2024 | 2023\nCash | $630 | $930\nProfit | 310 | 420\nSales | 1,700 | 1,650", page=2),
        Passage("Profit margin by quarter\nFull year profit for the margin | 310", page=3),
    ],
)
QUERY_RESULT = "row_count | pearson_r | p_value | upper_bound\n640 | 0.5312 | 3.9e-19 | 0.25"


async def register_query():
    registry = await get_label_registry(get_current_run())
    registry.register_tool_output("Query of a.csv", QUERY_RESULT, Derivation("sql", "SELECT 1", QUERY_RESULT))


@pytest.mark.parametrize(
    ("sentence", "expected_expressions"),
    [
        ("Harbour kiosks fell by 11 (1.3%), from 874 to 863 in total.", {"874 - 863", "(863 - 874) / 874 * 100"}),
        (
            "Cash fell by $300 million (32.3%), from $930 million on March 28, 2023 to $630 million on March 29, 2024.",
            {"930,000,000 - 630,000,000", "(630,000,000 - 930,000,000) / 930,000,000 * 100"},
        ),
        ("Total kiosks were 863 and 874, a gap of 1.3%.", set()),
    ],
)
async def test_inferred_derivation_is_shown_only_if_it_is_the_only_plausible_one(sentence, expected_expressions):
    document = Document(ACME_URL, [*ACCOUNTS.passages[:3], Passage("Years end on March 28 and March 29.")])
    _, verifier = await verify_draft(f"{sentence} ({ACME_URL})", document)
    [claim] = verifier.get_claims()
    expressions = {derivation.expression for derivation in claim.derivations}
    assert claim.verdict == "supported", claim.reason
    assert expressions == expected_expressions


@pytest.mark.parametrize("sentence", ["Cash fell 47.6%, from 930 to 630.", "Cash grew 32.3% from 930 to 630."])
async def test_change_with_the_wrong_base_or_direction_is_marked(sentence):
    assert "[not in source" in (await verify_draft(f"{sentence} (file:accounts.pdf#page=2)", ACCOUNTS))[0]


@pytest.mark.parametrize(
    "formula",
    [
        "420/1650*100; 310/1700*100",
        "420/1650*100 = 25.5; 310/1700*100 = 18.2",
        "2023: 420/1,650*100\n2024: 310/1,700*100",
        "25.5 = 420/1650*100, 18.2 = 310/1700*100",
        ["420/1650", "310/1700"],
    ],
)
async def test_model_confirms_several_computed_figures_of_one_claim(model, formula):
    model.verifier = lambda request: {"unsupported": [], "confirmed": [{"id": 1, "quote": "", "formula": formula}]}
    draft = "The margin fell from 25.5% to 18.2%. (file:accounts.pdf#page=2)"
    _, verifier = await verify_draft(draft, ACCOUNTS, use_model=True)
    [claim] = verifier.get_claims()
    assert (claim.verdict, len(claim.derivations)) == ("supported", 2)


async def test_operand_is_cited_to_the_passage_of_the_result_and_numbers_ascend():
    async with open_verifier(ACCOUNTS, cited_labels=["S2"]) as verifier:
        await show_passages(ACCOUNTS, 3)
        await show_passages(ACCOUNTS, 1, 2)
        report = await verifier.verify_markdown("The profit margin was 0.18. [=310/1700]\n")
    assert re.findall(r"\[(\d)\]", report) == ["1", "2"]
    assert [operand.evidence[0].page for operand in verifier.get_claims()[0].derivations[0].operands] == [2, 2]


@pytest.mark.parametrize(
    ("sentence", "is_supported"),
    [
        ("The 640 values correlate (r = 0.53), with a p value of 3.9e-19.", True),
        ("It is 0.53, which exceeds the upper bound.", True),
        ("The upper bound is 0.53.", False),
    ],
)
async def test_column_rule_needs_an_unambiguous_claim_about_a_query(sentence, is_supported):
    async with open_verifier() as verifier:
        await register_query()
        assert ("[not" not in await verifier.verify_markdown(f"{sentence} [S1]")) == is_supported


async def test_uncited_answer_line_is_attached_to_the_query_that_holds_its_figures():
    async with open_verifier(cited_labels=["S1"]) as verifier:
        await register_query()
        report = await verifier.verify_markdown("@r[0.53] @p[0.0000]\n@rows[640]\n@other[77]\n")
    assert report == "@r[0.53] @p[0.0000] [1]\n@rows[640] [1]\n@other[77]\n"
    assert "1 factual sentence was not cited" in verifier.format_summary()
    assert "“row_count: 640; pearson_r: 0.5312; p_value: 3.9e-19; upper_bound: 0.25”" in verifier.format_sources()


async def test_excerpt_of_a_table_row_has_no_escapes():
    _, verifier = await verify_draft("Sales were $1,700 million. (file:accounts.pdf#page=2)", ACCOUNTS)
    assert "“Sales | 1,700 | 1,650”" in verifier.format_sources()


async def test_number_after_a_name_is_an_operand_and_the_excerpt_is_a_row_of_values():
    document = Document(ACME_URL, [Passage("Harbour | Moored boats\nAlby | 240\nBrekke | 90")])
    draft = f"Of moored boats, Alby harbour has 240 and Brekke 90, or 330 in all. ({ACME_URL})"
    report, verifier = await verify_draft(draft, document)
    assert report.endswith("[1][2]") and verifier.get_references()[0].excerpt == "Alby | 240"


async def test_model_sees_the_request_and_the_lead_in(model):
    draft = f"Bolt is Nordic because of:\n- Its home in Oslo. ({BOLT_URL})\n\nBolt is from Oslo. ({BOLT_URL})\n"
    await verify_draft(draft, use_model=True, trusted_texts=["Call a firm Nordic if it is from Oslo."])
    [request] = model.verifier_requests
    assert "<request>\nCall a firm Nordic if it is from Oslo.\n</request>" in request.text
    assert request.text.count("An item of the list: Bolt is Nordic because of:") == 1


@pytest.mark.parametrize(
    ("sentence", "has_note"), [("Sales came to $1.7 billion.", True), ("It has 863 kiosks.", False)]
)
async def test_page_scale_is_noted_only_for_a_scaled_amount(model, sentence, has_note):
    document = Document("file:a.pdf", [Passage(passage.text, page=1) for passage in ACCOUNTS.passages])
    await verify_draft(f"{sentence} (file:a.pdf#page=1)", document, use_model=True)
    assert ("units of 1,000,000" in model.verifier_requests[0].text) == has_note
