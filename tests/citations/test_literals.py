import pytest

from babyagi.export.tokens import parse_report
from babyagi.loop.cited_lines import replace_citations
from babyagi.reports import Reference, Report
from tests.citations.harness import ACME_URL, verify_draft


@pytest.mark.parametrize(
    "draft",
    [
        "@outlier_count[20]",
        "@site[57], @days[364] @label[S12]",
        "@rows[1, 2] @pairs[[1, 2], [3, 4]]",
        "@count [20]",
        "Answer: [20]",
        "[20]",
        "Read a[0], a[1] and items[3].",
        "Use grid[1][2], load(path)[1] or row.cells[4].",
        'Take frame["age"][3].',
        "Call handlers[2](x+1) first.",
        "Возьмите список[3] целиком.",
        "The function returns [1, 2].",
        "The function returns [7].",
        "Scores lie within [1, 5] or [10-20].",
        "Smith v Jones [2019] was cited in [2020].",
        "Put [7] into the box.",
        "| Range | [1, 5] |",
    ],
)
async def test_bracketed_text_that_is_no_citation_is_unchanged(draft):
    report, verifier = await verify_draft(draft)
    assert (report, verifier.get_claims()) == (draft, [])


@pytest.mark.parametrize(
    ("draft", "expected_report"),
    [
        ("Acme is big. [7]", "Acme is big. [unverified]"),
        ("Acme is big.[7]", "Acme is big. [unverified]"),
        ("Acme is big. [7, 8]", "Acme is big. [unverified]"),
        ("Acme is big [7][8].", "Acme is big. [unverified]"),
        ("Acme began in 1998[7].", "Acme began in 1998. [unverified]"),
        ("Acme is big[^7].", "Acme is big. [unverified]"),
        ("它很大[7]。", "它很大。 [unverified]"),
        ("Acme is in Oslo[7].", "Acme is in Oslo[7]. [unverified]"),
    ],
)
async def test_invented_marker_is_flagged(draft, expected_report):
    assert (await verify_draft(draft))[0] == expected_report


async def test_source_list_resolves_a_marker_but_not_an_index():
    report, _ = await verify_draft(f"Acme is big[4]. Use row_ids[4].\n\n## References\n\n4. Acme, {ACME_URL}\n")
    assert report == "Acme is big. [1] Use row_ids[4].\n\n"


async def test_index_is_no_figure_and_a_list_cannot_pass_for_a_reference():
    report, _ = await verify_draft(f"Acme has a staff of 1,200 in rows[5]. ({ACME_URL}) It returns [1].")
    assert report == r"Acme has a staff of 1,200 in rows[5]. [1] It returns \[1]."


def test_index_is_no_citation_in_an_export_or_a_revision():
    body = "@count[1] and f(x)[1][1]. [1]"
    tokens = parse_report(Report("", body, [Reference(1, ACME_URL)]))[1].children
    assert [(token.type, token.content) for token in tokens] == [("text", body[:-3]), ("citation", "")]
    assert replace_citations(body, lambda number: "[9]") == body[:-3] + "[9]"


@pytest.mark.parametrize(
    "sentence", ["**Yes. Acme has a staff of 1,200**.", "Yes. Acme has a staff of 1,200.", "**Yes.** Acme is big."]
)
async def test_opening_answer_and_emphasis_stay_in_the_claim(sentence):
    _, verifier = await verify_draft(f"{sentence} ({ACME_URL})")
    assert [claim.text for claim in verifier.get_claims()] == [sentence]


async def test_placeholder_cell_is_no_claim():
    _, verifier = await verify_draft(
        f"| Firm | Now | Before |\n|---|---|---|\n| Acme | 1,200 | not needed ({ACME_URL}) |"
    )
    assert [claim.text for claim in verifier.get_claims()] == ["1,200"]
