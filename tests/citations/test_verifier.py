import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from babyagi.citations import Statement, extract_cited_uris, format_marks
from babyagi.documents import Document, Passage
from babyagi.reports import CitedPassage, Evidence
from babyagi.retrieval.labels import get_label_registry
from babyagi.run import get_current_run
from babyagi.tools.calculator import calculate
from tests.citations.harness import (
    ACME,
    ACME_URL,
    BOLT_URL,
    LEASE,
    LEASE_URI,
    open_verifier,
    show_passages,
    verify_draft,
)

FILING = Document(
    "file:filing.pdf",
    [
        Passage("(In millions)", page=1),
        Passage("Item | 2022 | 2021\nCost of sales | 15,000 | 14,100\nNet sales | 86,392 | 80,000", page=1),
        Passage("Item | 2022 | 2021\nInventories | 2,400 | 2,100", page=2),
        Passage("The 6.250% Senior Notes mature later.", page=3),
    ],
)


@pytest.mark.parametrize(
    ("draft", "report"),
    [
        (f"Acme is big. ({ACME_URL})", "Acme is big. [1]"),
        (f"Acme is big ({ACME_URL}). So is Bolt (see <{BOLT_URL}>).", "Acme is big. [1] So is Bolt. [2]"),
        (f"Both are big. ({ACME_URL}, {BOLT_URL})", "Both are big. [1][2]"),
        (f"Both are big ({ACME_URL}), ({BOLT_URL}).", "Both are big. [1][2]"),
        (f"[Bolt]({BOLT_URL}) is big. ([Acme]({ACME_URL}))", "Bolt is big. [1][2]"),
        (f"Acme is big. {ACME_URL}", "Acme is big. [1]"),
        (f"它很大（来源：{ACME_URL}）。它很老。【{BOLT_URL}】", "它很大。 [1]它很老。 [2]"),
        (f"7. Its owner is B. ({ACME_URL}) Bolt is old. ({BOLT_URL})", "7. Its owner is B. [1] Bolt is old. [2]"),
        (f"Acme is big (by staff, {ACME_URL}).", "Acme is big (by staff). [1]"),
        ("Notice takes 30 days. (file:my lease.pdf, p. 2)", "Notice takes 30 days. [1]"),
        (
            f"Acme has 1,300 staff. It is big. ({ACME_URL})",
            "Acme has 1,300 staff. [not in source: 1,300] It is big. [1]",
        ),
        (f'He said "the best is… to come". ({ACME_URL})', 'He said "the best is… to come". [1]'),
        (
            f'He said "we are all doomed". ({ACME_URL})',
            'He said "we are all doomed". [1] [not in source: “we are all doomed”]',
        ),
        (f"| 1 | Acme | 1,300 | ({ACME_URL}) |", "| 1 | Acme | 1,300 [not in source: 1,300] | [1] |"),
        ("Go to https://no.example/x for more.", "Go to [link removed] for more."),
        ("Use `a[7]` if p<0.05, as in 2 of [0, 1].", "Use `a[7]` if p<0.05, as in 2 of [0, 1]."),
        (f"Acme is big [4].\n\n## References\n\n4. Acme, {ACME_URL}\n", "Acme is big. [1]\n\n"),
        (f"## Sources\n- Acme is big. ({ACME_URL})", "## Sources\n- Acme is big. [1]"),
        ("## Sources\n\n- Wind\n", "## Sources\n\n- Wind\n"),
        ("![A plot](plot.png) ![Logo](https://no.example/l.png)", "![A plot](plot.png) Logo"),
    ],
)
async def test_citation_styles_become_numbered_references(draft, report):
    assert (await verify_draft(draft))[0] == report


async def test_invented_citations_are_removed_and_counted():
    async with open_verifier() as verifier:
        report = await verifier.verify_markdown(
            f"Acme. ({ACME_URL}) Two. ({BOLT_URL}) Three. (https://no.example) Four. ({ACME_URL}d) Five [7].\n"
        )
        assert report == "Acme. [1] Two. [2] Three. [unverified] Four. [unverified] Five. [unverified]\n"
        assert [reference.address for reference in verifier.get_references()] == [ACME_URL, BOLT_URL]
        assert "3 citations were removed" in verifier.format_footer()
        assert r"Acme \*\<b\>" in verifier.format_footer()


async def test_numbering_and_code_fences_persist_across_chunks():
    async with open_verifier() as verifier:
        lines = [
            f"Old. ({BOLT_URL})\n",
            "```\n",
            "x [7] https://no.example\n",
            "```\n",
            f"Big. ({ACME_URL}) Old. ({BOLT_URL})\n",
        ]
        assert [await verifier.verify_markdown(line) for line in lines] == [
            "Old. [1]\n",
            *lines[1:4],
            "Big. [2] Old. [1]\n",
        ]


async def test_trusted_numbers_need_no_source_and_uncited_answer_has_no_footer():
    async with open_verifier(trusted_texts=["1200 * 2 = 2400"]) as verifier:
        assert await verifier.verify_markdown("It is 42.\n") == "It is 42.\n"
        assert verifier.format_footer() == ""
        assert (
            await verifier.verify_markdown(f"Twice its staff is 2,400. ({ACME_URL})") == "Twice its staff is 2,400. [1]"
        )


async def test_a_wrong_page_is_corrected():
    async with open_verifier() as verifier:
        await verifier.verify_markdown(f"Notice takes 30 days. ({LEASE_URI}#page=1)")
        [reference] = verifier.get_references()
        assert reference.address == f"{LEASE_URI}#page=2"
        assert reference.passages == [CitedPassage("Notice takes 30 days.", 2)]


async def test_a_number_from_an_unrelated_part_of_a_long_document_is_marked():
    filler = [Passage(f"Shelf {index} stores paper.") for index in range(100)]
    async with open_verifier(
        Document(ACME_URL, [*filler, Passage("The notice period for tenants is 30 days.")])
    ) as verifier:
        assert "[not in source: 60]" in await verifier.verify_markdown(
            f"The notice period for tenants is 60 days. ({ACME_URL})"
        )


async def test_uncited_claim_is_attributed_only_to_a_supporting_passage():
    async with open_verifier(
        trusted_texts=["Where was Bolt founded?"], attribution_uris=[ACME_URL, BOLT_URL]
    ) as verifier:
        report = await verifier.verify_markdown(
            "Bolt was founded in Oslo. Cats purr. Bolt was founded in Oslo in 1975."
        )
        assert (
            report == "Bolt was founded in Oslo. [1] Cats purr. Bolt was founded in Oslo in 1975. [not in source: 1975]"
        )
        assert verifier.get_references()[0].address == BOLT_URL


async def test_attribution_prefers_the_source_with_the_matching_number():
    roundup = Document(ACME_URL, [Passage("We tested the noise level of the Tessin heat pump, the quietest.")])
    review = Document(BOLT_URL, [Passage("At 49 dB, the Tessin is the quietest heat pump.")])
    async with open_verifier(roundup, review, attribution_uris=[ACME_URL, BOLT_URL]) as verifier:
        assert (
            await verifier.verify_markdown("The Tessin is the quietest heat pump tested, with a noise level of 49 dB.")
        ).endswith("[1]")
        assert verifier.get_references()[0].address == BOLT_URL


def test_cited_uris_are_extracted_in_order():
    assert extract_cited_uris(
        f"x ({BOLT_URL}). [y]({ACME_URL}) <{ACME_URL}> ({LEASE_URI}#page=3) `https://code.example`"
    ) == [BOLT_URL, ACME_URL, f"{LEASE_URI}#page=3"]


MARKDOWN_FRAGMENTS = [
    "![x](//e.example/i)",
    "<img src=//e.example/i>",
    "<p style=x>",
    "<div>",
    "![x]",
    "[x]: //e.example/i",
    "```",
]
MARKDOWN_FRAGMENTS += [
    "`",
    "\\",
    "\n",
    "\n",
    "    ",
    "- ",
    "> ",
    "|",
    "!",
    "[",
    "]",
    "(",
    ")",
    "<",
    "a ",
    f"({ACME_URL})",
    "[7]",
    "~~~",
]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(MARKDOWN_FRAGMENTS), max_size=12).map("".join))
async def test_nothing_remote_is_loaded(draft):
    html = MarkdownIt().enable("table").render((await verify_draft(draft))[0])
    assert '<img src="//' not in html
    assert "<img src=//" not in html
    assert "<p style" not in html


async def test_cell_without_terms_is_matched_by_its_row_label():
    entries = [
        "A restart is needed after a change to the log level of the wal archive.",
        "wal_level: Set only at start.",
    ]
    async with open_verifier(Document(ACME_URL, [Passage(text) for text in entries])) as verifier:
        await verifier.verify_markdown(f"| Setting | Restart needed |\n|---|---|\n| wal_level | Yes ({ACME_URL}) |\n")
        assert [passage.text for passage in verifier.get_references()[0].passages] == entries[1:]


async def test_row_excerpt_is_the_best_supporting_passage():
    texts = ["graphlib.order(): Returns the nodes.", "This does topological sorting of graphs."]
    async with open_verifier(Document(ACME_URL, [Passage(text) for text in texts], "graphlib")) as verifier:
        table = (
            f"| Module | Purpose | Limits |\n|---|---|---|\n| graphlib | Topological "
            f"sorting of graphs | None ({ACME_URL}) |\n"
        )
        await verifier.verify_markdown(table)
        assert f"“{texts[1]}”" in verifier.format_footer() and verifier.get_references()[0].passages[0].text == texts[1]


async def test_a_number_in_a_files_name_does_not_choose_the_passage():
    texts = ["2. Each contributor grants licences over the work.", "If you bring patent litigation, the licences end."]
    async with open_verifier(Document("file:Terms-2.0.txt", [Passage(text) for text in texts])) as verifier:
        await verifier.verify_markdown(
            "Terms 2.0 ends licences over the work on patent litigation. (file:Terms-2.0.txt)"
        )
        assert f"“{texts[1]}”" in verifier.format_footer()


async def test_section_numbers_are_not_claims_and_file_is_listed_by_name():
    async with open_verifier() as verifier:
        assert (
            await verifier.verify_markdown(f"Rent (§§2, 11; § 7 ¶4) is due monthly. ({LEASE_URI})")
            == "Rent (§§2, 11; § 7 ¶4) is due monthly. [1]"
        )
        assert "- [1] my lease.pdf, page 1 <" in verifier.format_footer()


@pytest.mark.parametrize(
    "citation",
    ["[S1]", "[S1, S1]", "[[S1]]", "([S1])", "【S1】", "[Source: S1, p. 2]", "`[S1]`", "[S1-S1]", "[S1][S1]"],
)
async def test_label_styles_become_numbered_references(citation):
    async with open_verifier() as verifier:
        await show_passages(LEASE, 1)
        assert await verifier.verify_markdown(f"Notice takes 30 days {citation}.") == "Notice takes 30 days. [1]"
        assert verifier.get_references()[0].address == f"{LEASE_URI}#page=2"


async def test_unknown_label_and_list_of_labels_never_reach_the_user():
    report, verifier = await verify_draft("Acme is big. [S9]\n\n## Sources\n- [S9] Acme\n")
    assert report == "Acme is big. [unverified]\n\n"
    assert [claim.verdict for claim in verifier.get_claims()] == ["unverified"]


async def test_claims_have_exact_spans_and_character_ranges():
    async with open_verifier() as verifier:
        body = "Intro\n"
        draft = (
            f"<i x> Bolt is from Oslo. ({BOLT_URL}) Acme employs 1,300. ({ACME_URL}) Acme employs 1,200. ({ACME_URL})"
        )
        body += await verifier.verify_markdown(draft, len(body))
    claims = verifier.get_claims()
    assert [body[claim.start : claim.end] for claim in claims] == [
        r"\<i x> Bolt is from Oslo. [1]",
        "Acme employs 1,300. [2] [not in source: 1,300]",
        "Acme employs 1,200. [2]",
    ]
    assert [claim.verdict for claim in claims] == ["supported", "unsupported", "supported"]
    assert claims[2].evidence == [Evidence(ACME_URL, "Acme has a staff of 1,200.", ACME.passages[0].text, None, 2)]


async def test_statements_give_one_claim_each():
    async with open_verifier() as verifier:
        label = await show_passages(ACME, 0)
        cells = [("1,200", [label]), ("1,300", [ACME_URL]), ("1,200", ["S7"])]
        claims = await verifier.verify_statements([Statement(*cell, "Acme, Staff", "Acme") for cell in cells])
    assert list(map(format_marks, claims)) == ["[1]", "[1] [not in source: 1,300]", "[unverified]"]


async def test_citation_does_not_move_to_text_that_was_not_shown():
    async with open_verifier(FILING) as verifier:
        label = await show_passages(FILING, 2)
        report = await verifier.verify_markdown(f"Inventory turnover was 6.25. {label}")
    assert report == "Inventory turnover was 6.25. [1] [not in source: 6.25]"
    assert [reference.address for reference in verifier.get_references()] == ["file:filing.pdf#page=2"]


async def test_correct_page_is_kept_when_another_page_matches_more_words():
    passages = [Passage("Sales | 500", page=1), Passage("Sales in the northern region were 500 units.", page=2)]
    document = Document("file:a.pdf", passages)
    _, verifier = await verify_draft("Sales in the northern region were 500 units. (file:a.pdf#page=1)", document)
    assert [reference.address for reference in verifier.get_references()] == ["file:a.pdf#page=1"]
    assert "moved" not in verifier.format_summary()


async def test_scale_declared_elsewhere_on_the_page_applies():
    async with open_verifier(FILING) as verifier:
        label = await show_passages(FILING, 1)
        assert (
            await verifier.verify_markdown(f"Net sales were $86.4 billion. {label}")
            == "Net sales were $86.4 billion. [1]"
        )


@pytest.mark.parametrize("citation", ["[=15000/2400]", "[S3]", "[S1]"], ids=["writer", "tool cited", "tool not cited"])
async def test_computed_figure_shows_its_formula_and_the_citation_of_each_input(citation):
    async with open_verifier(FILING) as verifier:
        await show_passages(FILING, 0, 1)
        await show_passages(FILING, 2)
        await show_passages(FILING, 3) if citation[1] == "=" else await calculate.ainvoke({"expression": "15000/2400"})
        report = await verifier.verify_markdown(f"Cost of sales was 6.25 times inventories. {citation}")
    [claim] = verifier.get_claims()
    [derivation] = claim.derivations
    assert claim.verdict == "supported" and report.endswith("[3]")
    assert [(operand.value, operand.evidence[0].page) for operand in derivation.operands] == [("15000", 1), ("2400", 2)]
    assert "- [3] Calculation: 15000/2400 = 6.25\n  Inputs: 15000 [1]; 2400 [2]\n" in verifier.format_sources()


@pytest.mark.parametrize(
    ("draft", "warning"),
    [
        (
            "Turnover was 7.5. [=15000/2000]",
            "[not supported by source: its calculation uses 2000, which no source gives]",
        ),
        ("Turnover was 7.25. [=15000/2400]", "[not in source: 7.25]"),
        (
            "Turnover was 112. [=100+12]",
            "[not supported by source: its calculation uses 100, 12, which no source gives]",
        ),
        ("Net sales rose from $80,000 million to $86,392 million, or 9%. [S1]", "[not in source: 9]"),
        ("Net sales rose from $80,000 million to $86,392 million, or 8%. [S1]", ""),
        ("The cost ratio is 15,000 / 86,392 = 17.4%. [S1]", ""),
        ("The cost ratio is 15,000 / 86,392 = 19.4%. [S1]", "[not in source: 19.4]"),
    ],
)
async def test_arithmetic_and_operands_are_checked(draft, warning):
    async with open_verifier(FILING) as verifier:
        await show_passages(FILING, 0, 1)
        await show_passages(FILING, 2)
        report = await verifier.verify_markdown(draft)
    assert report.endswith(warning) and ("[not" in report) == bool(warning)


async def test_chained_calculation_cannot_hide_an_unsourced_operand():
    async with open_verifier(FILING) as verifier:
        await show_passages(FILING, 1)
        await calculate.ainvoke({"expression": "15000 + 777"})
        await calculate.ainvoke({"expression": "15777 * 2"})
        assert "uses 777, which no source" in await verifier.verify_markdown("Costs will be 31,554. [S3]")


async def test_tool_output_is_a_source_and_no_exemption():
    async with open_verifier() as verifier:
        (await get_label_registry(get_current_run())).register_tool_output("get_weather", "Oslo: 14 °C")
        report = await verifier.verify_markdown("Oslo has 14 °C. [S1] Oslo has 14 °F. [S1]")
    assert report.startswith("Oslo has 14 °C. [1] Oslo has 14 °F. [1] [not supported by source: ")
    assert "- [1] Output of get_weather\n" in verifier.format_sources()


async def test_uncited_factual_sentences_are_counted():
    draft = "# Facts about firms\nCoffee cures cancer. Is that so? "
    draft += f"Bolt was founded in Oslo in 1998. ({BOLT_URL})\nIt has 9 sites.\n"
    _, verifier = await verify_draft(draft)
    assert verifier.format_summary().startswith("Verification of 1 cited claim: 1 supported. ")
    assert verifier.format_summary().endswith(" 2 factual sentences were not cited, and not checked.\n")
    assert "no model judged" in verifier.format_summary()


async def test_ocr_is_flagged_in_evidence_and_reference():
    scan = Document("file:scan.pdf", [Passage("The total due is 450.", page=1, is_ocr=True)])
    _, verifier = await verify_draft("A total of 450 is due. (file:scan.pdf)", scan)
    assert verifier.get_claims()[0].evidence[0].is_ocr and "page 1, read by OCR" in verifier.format_sources()


async def test_a_year_does_not_add_a_page_to_a_citation():
    passages = [
        Passage("Acme spent heavily on plant and equipment in 2022.", page=1),
        Passage("Item | 2022\nPlant | 640", page=2),
    ]
    _, verifier = await verify_draft("In 2022 Acme spent 640 on plant. (file:a.pdf)", Document("file:a.pdf", passages))
    assert [reference.address for reference in verifier.get_references()] == ["file:a.pdf#page=2"]
