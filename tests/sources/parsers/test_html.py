import json

import pytest

from babyagi.errors import ToolError
from babyagi.sources.parsers import JavaScriptRequiredError
from tests.sources.parsers.reading import read, sections, texts

PAGE_URL = "https://shop.example/a/page"


async def parse_page(body, head=""):
    return await read(PAGE_URL, f"<!doctype html><html><head>{head}</head><body>{body}</body></html>", "text/html")


def format_json_ld(value):
    return f'<script type="application/ld+json">{json.dumps(value)}</script>'


@pytest.mark.parametrize(
    "card",
    [
        "<div class='card'><h3>{}</h3><p>{}</p></div>",
        "<div class='card'><h4>{}</h4><h1>{}</h1></div>",
        "<div class='card'><span>{1}</span><h3>{0}</h3></div>",
        "<article><header><h3><a href='/x'>{}</a></h3></header><footer><a href='/buy'>{}</a></footer></article>",
    ],
)
async def test_each_price_is_under_its_card_heading(card):
    plans = [("Basic", "$10/mo"), ("Pro", "$25/mo"), ("Team", "$99/mo")]
    document = await parse_page(
        "<h2>Plans</h2>" + "".join(card.format(*plan) for plan in plans) + "<p>Tax is extra.</p>"
    )
    assert sections(document) == [*((f"Plans > {name}", price) for name, price in plans), ("Plans", "Tax is extra.")]


async def test_card_without_a_heading_is_not_split():
    cards = [f"<div><div>Plan {n}</div><div>{'Many features. ' * 9}</div><div>${n}.50</div></div>" for n in range(20)]
    passage_texts = texts(await parse_page("".join(cards)))
    assert all(any(f"Plan {n}\n" in text and f"${n}.50" in text for text in passage_texts) for n in range(20))


async def test_every_passage_of_a_long_table_has_the_caption_and_header():
    rows = "".join(f"<tr><td>Model {n}</td><td>{n * 7}</td></tr>" for n in range(200))
    passage_texts = texts(
        await parse_page(f"<table><caption>Pumps</caption><tr><th>Name</th><th>Watts</th></tr>{rows}</table>")
    )
    assert len(passage_texts) > 3
    assert all(text.startswith("Pumps\nName | Watts\n") for text in passage_texts)
    assert [line for text in passage_texts for line in text.split("\n")[2:]] == [
        f"Model {n} | {n * 7}" for n in range(200)
    ]


async def test_merged_cells_are_repeated_and_icons_are_labelled():
    document = await parse_page(
        "<table><tr><th rowspan=2>Plan<th colspan=2>Support<tr><th>Mail<th>Phone"
        "<tr><td>Free<td rowspan=2><i class='fa fa-check'></i><td><img alt='No'>"
        "<tr><td>Pro<td><svg><title>Yes</title></svg></table>"
    )
    assert texts(document) == ["Plan | Support Mail | Support Phone\nFree | ✓ | No\nPro | ✓ | Yes"]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (
            "<dl><dt>Weight</dt><dd>4 kg</dd><dt>Colours:</dt><dd>red</dd><dd>blue</dd></dl>",
            "Weight: 4 kg\nColours: red; blue",
        ),
        ("<ol start=3><li>Open<li>Close</ol><ul><li>Note</ul>", "3. Open\n4. Close\n- Note"),
        ("<p><span>Pro</span><span>$10</span><span>.99</span>, un<b>beat</b>able</p>", "Pro $10.99, unbeatable"),
        ("<p><s>$20</s>$15 for 10<sup>6</sup> calls<br>a month</p>", "~~$20~~ $15 for 10⁶ calls\na month"),
        ("<p>2<sup>48</sup>, 340<sup><a href='#n'>1</a></sup>, 5<sup>th</sup></p>", "2⁴⁸, 340¹, 5th"),
        ("<p>12<span style='vertical-align: super'>3</span> e<sup>x</sup></p>", "12³ e^x"),
        ("<p>101<sub>2</sub> CO<sub>2</sub>, 7<sup><a href='#n'>[4]</a></sup></p>", "101₂ CO2, 7[4]"),
        ("<p>Vans: <span style='display: none'>0085</span>85<b hidden>0</b></p>", "Vans: 85"),
        ("<table><tr><td>a<td hidden>9<td><div style='display:none'>01</div>1</table>", "a | 1"),
        ("<div>$10<div hidden>$96 a year</div></div>", "$10\n[hidden] $96 a year"),
        ("<div hidden><article>Streamed text</article></div>", "Streamed text"),
        ("<p>2<sup><i hidden>9</i>4</sup> <span hidden><b>00</b></span>85</p>", "2⁴ 85"),
        ("<pre>if a:\n    b()</pre>", "if a:\n    b()"),
        ("<p>Before</p></body></html><p>After</p>", "Before\nAfter"),
        ("<div>" * 1500 + "Deep", "Deep"),
        ("<h2>Only a heading</h2>", "Only a heading"),
        ("<table><tr><td><p>Laid out</p><table><tr><td>a<td>b</table></table>", "Laid out\na | b"),
        ("<div class='cookie-recipe'><p>Allow the dough to rest.</p></div>", "Allow the dough to rest."),
        ("<div class='has-sidebar'><main><ul><li><a href='/1'>Acme</a></ul></main></div>", "- Acme"),
    ],
    ids=lambda value: value[:20],
)
async def test_markup_is_rendered_as_text(body, text):
    assert texts(await parse_page(body)) == [text]


async def test_boilerplate_is_removed_and_footer_text_is_kept():
    document = await parse_page(
        "<nav><h2>Menu</h2><a href='/'>Home</a> | <a href='/blog'>Blog</a></nav><style>p {}</style>"
        "<div id='cookie-bar'>We use cookies. <button>Accept</button></div><script>var a</script><p>The fact.</p>"
        "<footer><p><a href='/terms'>Terms</a></p><p>Founded 1921</p>"
        "<a href='mailto:a@b.example'>a@b.example</a></footer>"
    )
    assert texts(document) == ["The fact.\nFounded 1921\na@b.example"]


async def test_metadata_and_links_are_extracted():
    document = await parse_page(
        "<p>Text <a href='b#top'>b</a> <a href='b'>b</a> <a href='javascript:x()'>c</a> <a href='http://['>d</a></p>",
        "<title> The\ntitle </title><meta property='og:site_name' content='Shop'>"
        "<meta property='article:published_time' content='2025-03-04T10:00:00Z'>",
    )
    assert (document.title, document.publisher, document.date) == ("The title", "Shop", "2025-03-04")
    assert document.links == ["https://shop.example/a/b"]


@pytest.mark.parametrize(
    ("date_text", "date"),
    [
        ("2024/3", "2024-03"),
        ("March 5th, 2024", "2024-03-05"),
        ("5 Mar 2024", "2024-03-05"),
        ("01/02/2024", ""),
        ("2024-13-01", ""),
    ],
)
async def test_date_keeps_its_precision_and_ambiguous_date_is_omitted(date_text, date):
    assert (await parse_page("<p>Text</p>", f"<meta name='date' content='{date_text}'>")).date == date


async def test_json_ld_is_read():
    offer = {"@type": "Offer", "price": 19.5, "availability": "https://schema.org/InStock"}
    graph = [
        {"@type": "BreadcrumbList", "name": "Crumbs"},
        {"@type": "WebPage", "publisher": {"name": "Shop"}, "datePublished": "2024-05-06"},
        {"@type": "Product", "name": "Kettle", "image": "k.png", "offers": offer},
    ]
    document = await parse_page(
        "<p>Text</p>", format_json_ld({"@graph": graph}) + "<script type='application/ld+json'>{oops</script>"
    )
    assert texts(document) == ["Text", "name: Kettle; offers: {price: 19.5; availability: InStock}"]
    assert (document.publisher, document.date) == ("Shop", "2024-05-06")


@pytest.mark.parametrize(
    "body",
    [
        "<div id='root'></div>",
        "<noscript>You need to enable JavaScript to run this app.</noscript><div></div>",
        "<nav><a href='/'>Home</a></nav><div>Loading…</div>",
        "<div id='app'></div><footer>© Shop</footer>",
    ],
)
async def test_javascript_shell_is_detected(body):
    with pytest.raises(JavaScriptRequiredError, match=r"could not read: .*JavaScript"):
        await parse_page(body + "<script src='app.js'></script>", "<title>Shop</title>")


@pytest.mark.parametrize("fact", ["The price is $4.", "The loading dock opens at nine."])
async def test_short_page_with_a_script_is_not_a_shell(fact):
    assert texts(await parse_page(f"<p>{fact}</p><script src='count.js'></script>")) == [fact]


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("Just a moment...", ""),
        ("Shop", "<p>Please verify you are a human.</p>"),
        ("Client Challenge", f"<p>{'A part of this site did not load. ' * 7}</p>"),
        ("Un instant", "<p>Veuillez patienter.</p><script>window._cf_chl_opt = {}</script>"),
    ],
)
async def test_bot_check_is_an_error_that_is_not_retried_in_a_browser(title, body):
    with pytest.raises(ToolError, match="human verification") as error_info:
        await parse_page(body + "<script></script>", f"<title>{title}</title>")
    assert not isinstance(error_info.value, JavaScriptRequiredError)


async def test_article_about_bot_checks_is_parsed():
    assert texts(await parse_page("<p>Sites ask to verify you are human.</p>" + "<p>This has a long history.</p>" * 50))


@pytest.mark.parametrize(
    ("data", "content_type"),
    [
        ("<p>Привет</p>".encode("koi8-r"), "text/html; charset=KOI8-R"),
        ("<html><meta charset='windows-1251'><p>Привет</p>".encode("cp1251"), ""),
        ("<?xml version='1.0' encoding='utf-8'?><html><p>Привет</p></html>".encode(), "application/xhtml+xml"),
        ("<p>Привет</p>".encode(), "text/html; charset=nonsense"),
    ],
)
async def test_declared_encoding_is_applied(data, content_type):
    assert texts(await read(PAGE_URL, data, content_type)) == ["Привет"]


@pytest.mark.parametrize("box", ["<div class='tip'>{}</div>", "<blockquote>{}</blockquote>", "<div role=note>{}</div>"])
async def test_callout_heading_does_not_apply_to_later_text(box):
    tip = box.format("<h3>Tip</h3><p>Journaling can be off.</p>")
    document = await parse_page(f"<h2>Logging</h2><p>Changes are logged first.</p>{tip}<p>That saves writes.</p>")
    assert [heading for heading, text in sections(document) if "saves writes" in text] == ["Logging"]


@pytest.mark.parametrize(
    ("head", "expected_date"),
    [
        (
            format_json_ld({"datePublished": "2002-03-01T10:00:00Z", "dateModified": "2026-12-30T08:00:00Z"}),
            "2026-12-30",
        ),
        (format_json_ld({"datePublished": "2024-03-01", "dateModified": "1970-01-01"}), "2024-03-01"),
        ("<meta name=citation_date content=2019/05/02>" + format_json_ld({"dateModified": "2026-01-01"}), "2019-05-02"),
    ],
    ids=["revised", "invalid revision date", "paper"],
)
async def test_revised_page_has_the_date_of_its_revision(head, expected_date):
    assert (await parse_page("<p>Text</p>", head)).date == expected_date


@pytest.mark.parametrize("title", ["0001193125-22-185257", "aapl-20230930", "Untitled Document", "report.docx"])
async def test_generated_title_is_replaced_by_the_heading(title):
    assert (await parse_page("<h1>Annual report</h1><p>Text</p>", f"<title>{title}</title>")).title == "Annual report"


async def test_filing_is_titled_by_its_company_and_form():
    document = await parse_page(
        "<div style='display:none'><ix:header><ix:nonNumeric name='dei:DocumentFiscalYearFocus'>2025</ix:nonNumeric>"
        "</ix:header></div><p>Form <ix:nonNumeric name='dei:DocumentType'>10-K</ix:nonNumeric> of "
        "<ix:nonNumeric name='dei:EntityRegistrantName'>Acme Inc.</ix:nonNumeric></p>",
        "<title>acme-10k_20251231.htm</title>",
    )
    assert (document.title, texts(document)) == ("Acme Inc. 10-K 2025", ["Form 10-K of Acme Inc."])


async def test_citation_tags_describe_a_paper():
    tags = [
        ("title", "Heat pump noise"),
        ("author", "Writer, First A."),
        ("author", "Second Writer"),
        ("journal_title", "Acoustics"),
        ("doi", "https://doi.org/10.1234/a.5"),
    ]
    head = "".join(f"<meta name='citation_{name}' content='{value}'>" for name, value in tags)
    document = await parse_page("<p>Abstract</p>", f"<title>Article page</title>{head}")
    assert (document.title, document.publisher, document.doi) == ("Heat pump noise", "Acoustics", "10.1234/a.5")
    assert document.authors == ["First A. Writer", "Second Writer"]
