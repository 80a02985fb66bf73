"""Reports for the export tests."""

from io import BytesIO

from PIL import Image

from babyagi.reports import (
    Cell,
    CitedPassage,
    Claim,
    Column,
    Derivation,
    Evidence,
    Operand,
    Reference,
    Report,
    ResultTable,
)

URL = "https://acme.example/about"
FOUNDING_SENTENCE, STAFF_SENTENCE = "Acme was founded in Oslo in 1998.", "It employs 1,200 people."
PASSAGE = f"{FOUNDING_SENTENCE} {STAFF_SENTENCE} Its pumps are sold in 40 countries."
SQL = "SELECT sum(amount) FROM orders"
REFERENCES = [
    Reference(1, URL, "About Acme", "acme.example", "2026-05-01", [CitedPassage(PASSAGE)], FOUNDING_SENTENCE),
    Reference(2, "query:1", "Total of orders", derivation=Derivation("sql", SQL, "48210")),
]
BODY = """\
# Supplier memo

Acme dates from 1998. [1] It has **1,200** staff. [1] That is 30 per country. [1] Orders total 48,210. [2]

## Next steps

1. Call *Acme*
   - Ask for `prices.csv`
2. Read [the terms](https://acme.example/terms)

| Supplier | Staff | Price | Share | Certified | Audited |
|---|---|---|---|---|---|
| Acme | 1,200 [1] | $4.50 | 12.5% | Yes | 2026-03-01 |
| 3M | 61,500 [1] [not in source: 61,500] | $1.2 million | 3% | No | 4 May 2025 |
| Zeta | not found | $7 | 80% | Yes | not found |

![Orders by month](chart.png)

> A quotation.

```
total = 1
```
"""
MARKUP_TEXTS = [
    '#read("/etc/hostname") $x^2$ @label <label> // comment',
    '=HYPERLINK("https://e.example","x")',
    "<r><t>rich</t></r>",
    '"><script>alert(1)</script><img src=//e.example>',
    "+1+cmd",
    "@SUM(A1)",
    "{=A1} </w:t> & \\ %",
]


def create_png(color="steelblue", image_format="PNG"):
    Image.new("RGB", (640, 320), color).save(buffer := BytesIO(), image_format)
    return buffer.getvalue()


def create_claim(text, span, body="", verdict="supported", **fields):
    start = body.index(text) if body else 0
    end = body.index("]", start) + 1 if body else 0
    return Claim(text, verdict, [Evidence(URL, span, PASSAGE, reference_number=1)], start=start, end=end, **fields)


def create_memo():
    formula = Derivation("formula", "1200 / 40", "30", [Operand("1200"), Operand("40")])
    claims = [
        create_claim("Acme dates from 1998.", FOUNDING_SENTENCE, BODY),
        create_claim("It has **1,200** staff.", STAFF_SENTENCE, BODY),
        create_claim("That is 30 per country.", "Its pumps are sold in 40 countries.", BODY, derivations=[formula]),
        create_claim("1,200 [1] | $", STAFF_SENTENCE, BODY),
        create_claim("61,500 [1]", STAFF_SENTENCE, BODY, "unsupported", reason="61,500 is not in the source"),
    ]
    images = {"chart.png": create_png()}
    return Report("Review Acme", BODY, REFERENCES, claims, images=images, stop_text="the objective is met", cost=0.25)


def create_table_job():
    columns = [Column("Code", is_input=True), Column("Staff", "number", "people"), Column("Audited", "date")]
    staff = Cell("found", 1200, claim=create_claim("1200", STAFF_SENTENCE))
    rows = [
        [Cell("input", "007"), staff, Cell("found", "2026-03-01")],
        [Cell("input", "=1+1"), Cell("conflicting", alternatives=[staff, Cell("found", 900)]), Cell("not_found")],
    ]
    return Report("Supplier review", "", REFERENCES, table=ResultTable(columns, rows))


def format_table(headers, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [headers, ["---"] * len(headers), *rows])


def create_markup_report(text):
    """Return a report with `text` in its title, body, table, status and reference."""
    escaped_text = "".join(f"\\{each}" if not each.isalnum() and each != " " else each for each in text)
    body = f"{escaped_text} [1]\n\n{format_table([escaped_text, 'B'], [[escaped_text, 'b [1]']])}"
    reference = Reference(1, "javascript:alert(1)", text, text, text, [CitedPassage(text)], text, [text])
    return Report(text, body, [reference], stop_text=text)
