import pytest

from babyagi.documents import Document, Passage
from tests.citations.harness import ACME_URL, verify_draft

RESULTS_TABLE = """\
(In thousands, except per share)
Item | 2024 | 2023
Revenue | $7,310 | $6,120
Net income (loss) | (415) | 232
Purchases of equipment | (1,577) | (1,373)
Dividends per share | 125 | 120"""
FERRY_TABLE = "| Ferry | Length (metres) | Width (metres) |\n|---|---|---|\n| Ilse | 96 | 17 |\n| Greta | 71 | 15 |"


async def get_reason(source, claim):
    _, verifier = await verify_draft(f"{claim} ({ACME_URL})", Document(ACME_URL, [Passage(source)]))
    return verifier.get_claims()[-1].reason


@pytest.mark.parametrize(
    ("source", "claim", "is_supported"),
    [
        *(("1,200", claim, True) for claim in ("1200", "1.2k", "1 200", "1.200", "twelve hundred", "１２００")),
        ("1,2 Mio", "1.2 million", True),
        ("12万", "120,000", True),
        ("1亿2000万", "120 million", True),
        ("三百五十", "350", True),
        ("forty-two", "42", True),
        ("1,234,567", "1.2 million", True),
        ("1,234", "about 1,200", True),
        ("12.34%", "12.3%", True),
        ("3 to 5 million", "3 million", True),
        ("5 March 2024", "2024-03-05", True),
        ("(in millions) 1,234", "$1.234 billion", True),
        ("1,234", "1,200", False),
        ("1,234,567", "1.3 million", False),
        ("1.2 million", "1,234,567", False),
        ("12 million", "12 billion", False),
        ("5", "5,000", False),
        ("2021", "2020", False),
        ("3.11.4", "3.11.2", False),
        ("41", "forty-two", False),
    ],
)
async def test_numbers_match_across_formats(source, claim, is_supported):
    assert (await get_reason(f"The total is {source}.", f"The total is {claim}.") == "") == is_supported


@pytest.mark.parametrize(
    ("source", "right_claim", "wrong_claim", "reason"),
    [
        ("The trail is 26 km long.", "The trail is 16 miles long.", "The trail is 26 miles long.", "in km, not miles"),
        ("The hall cost £9m.", "The hall cost 9 million pounds.", "The hall cost €9 million.", "not euros"),
        ("The hall cost £9m.", "The hall cost £9,000,000.", "The hall cost £9.", "not in source: 9"),
        ("Rent is $700 per week.", "Rent is $700 weekly.", "Rent is $700 a month.", "per week, not per month"),
        ("Rates rose 50 basis points.", "Rates rose 0.5 percentage points.", "Rates rose 50%.", "in basis points"),
        ("Orders dropped 6% in May.", "Orders were 6% lower in May.", "Orders grew 6% in May.", "a fall or loss"),
        ("The pole averages −49 °C.", "The pole averages -49 °C.", "The pole averages 49 °C.", "is negative"),
        ("At least 80 boats sank.", "More than 80 boats sank.", "Fewer than 80 boats sank.", "more than 80"),
        ("It sold 40 vans in 2020 and 65 in 2021.", "It sold 65 vans in 2021.", "It sold 40 vans in 2021.", "for 2020"),
        ("51% of men and 44% of women agreed.", "44% of women agreed.", "44% of men agreed.", "gives 51 for this"),
        ("The valve does not need oil.", "The valve needs no oil.", "The valve does need oil.", "the opposite"),
        ("Profit slipped 3% as costs rose.", "Profit was down 3%.", "Profit was up 3%.", "a fall or loss"),
        ("Store | Change\nSouth | -11%", "South's sales were off 11%.", "South's sales grew 11%.", "is negative"),
        ("The mast is 310 m tall.", "The mast is 310 metres high.", "The mast is 310 feet high.", "not feet"),
        ("Guests under 16 are barred.", "Only guests over 16 may enter.", "Guests under 18 are barred.", "source: 18"),
        ("It opened in 2021 and shut a year later.", "It shut in 2022.", "It shut in 2024.", "not in source: 2024"),
        ("Two and a half million came.", "2.5 million came.", "2.5 billion came.", "not in source"),
        ("The plan does not cover taxis.", "Taxis are outside the plan's cover.", "The plan covers taxis.", "opposite"),
        (RESULTS_TABLE, "Revenue was $7.3 million in 2024.", "Revenue was $7.3 billion in 2024.", "not in source"),
        (RESULTS_TABLE, "Dividends were $125 a share.", "Revenue was $7,310.", "in units of 1,000"),
        (RESULTS_TABLE, "FY23 revenue was $6.12 million.", "FY24 revenue was $6.12 million.", "for 2023, not 2024"),
        (RESULTS_TABLE, "It lost $415,000 in 2024.", "Net income was $415,000 in 2024.", "is negative"),
        (RESULTS_TABLE, "Capital spending rose to $1.577 million.", "Revenue was $1.577 million.", "for “Purchases"),
        (FERRY_TABLE, "Ilse has a width of 17 metres.", "Ilse has a width of 96 metres.", "under “Length"),
        (FERRY_TABLE, "Greta has a length of 71 metres.", "Greta has a length of 96 metres.", "for “Ilse”"),
        (FERRY_TABLE, "Greta is 233 feet long.", "Greta is 71 feet long.", "in m, not feet"),
        ("Bolt was founded in Oslo.", "Oslo is where Bolt began.", "Coffee cures cancer.", "shares few words"),
    ],
)
async def test_wrong_figure_is_marked_and_right_one_is_not(source, right_claim, wrong_claim, reason):
    assert await get_reason(source, right_claim) == ""
    assert reason in await get_reason(source, wrong_claim)


@pytest.mark.parametrize(
    "phrase",
    [
        "during COVID-19",
        "according to the 10-K",
        "on 5G and GPT-4",
        "in its 401(k)",
        "in Item 7",
        'in "A Short History of Falling Sales"',
        'in the chapter "why the market turned against us"',
    ],
)
async def test_identifiers_and_titles_are_not_figures_or_quotations(phrase):
    assert await get_reason("Acme reported weak retail sales.", f"Acme reported weak retail sales {phrase}.") == ""


async def test_pronoun_takes_its_row_from_the_previous_sentence():
    table = "Category | 2024\nGames | 544\nTotal revenue | 8,890"
    assert await get_reason(table, "Games did best. Its revenue was 544.") == ""
    assert "for “Games”" in await get_reason(table, "The firm did well. Its revenue was 544.")


async def test_reason_keeps_the_sign_of_the_figure():
    table = "Site | Low | High\nNorth | -18.5 | 4.5"
    assert "gives -18.5 under “Low”" in await get_reason(table, "The high at North is -18.5.")


@pytest.mark.parametrize(
    ("source", "claim", "is_supported"),
    [("0.0142", "0.01", True), ("0.0162", "0.01", False), ("1.4e-10", "0.0000", True), ("0.0003", "0.0000", False)],
)
async def test_decimal_places_set_the_rounding(source, claim, is_supported):
    assert (await get_reason(f"The ratio is {source}.", f"The ratio is {claim}.") == "") == is_supported


async def test_scale_declared_in_the_draft_applies_to_later_figures():
    draft = f"| Item | 2024 ($ millions) |\n|---|---|\n| Revenue | 7.31 ({ACME_URL}) |\n"
    report, _ = await verify_draft(draft, Document(ACME_URL, [Passage(RESULTS_TABLE)]))
    assert report.endswith("| Revenue | 7.31 [1] |\n")
