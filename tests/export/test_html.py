import lxml.html

from babyagi.export import export_report
from babyagi.export.html import render_body, render_result
from babyagi.export.inferred_claims import infer_claims
from babyagi.reports import CitedPassage, Claim, Reference, Report
from babyagi.tasks import Task
from tests.export.samples import FOUNDING_SENTENCE, SQL, STAFF_SENTENCE, create_memo

INJECTION_PAYLOAD = '"><script>alert(1)</script><img src=//e.example>'


def parse_page(report):
    return lxml.html.fromstring(export_report(report, "html").data)


def render_test_page(text="Text", uri="https://a.example", tasks=(), markdown="", **options):
    references = [Reference(1, uri, text, text, "2026-05", [CitedPassage(text, 3)])]
    body = markdown or f"{text} [1]"
    claims = infer_claims(body, references)
    return parse_page(Report(text, body, references, claims, tasks=list(tasks), stop_text=text, **options))


def test_untrusted_text_is_escaped():
    tree = render_test_page(
        INJECTION_PAYLOAD, "javascript:alert(1)", [Task(1, INJECTION_PAYLOAD, error=INJECTION_PAYLOAD)]
    )
    assert not tree.xpath("//script | //img")
    assert tree.xpath("//a/@href") == ["#claim-0-1"]
    assert INJECTION_PAYLOAD in tree.get_element_by_id("ref-1").text_content()


def test_each_citation_shows_its_own_evidence():
    tree = parse_page(create_memo())
    cards = tree.find_class("card")
    assert [card.find_class("span")[0].text for card in cards[:2]] == [FOUNDING_SENTENCE, STAFF_SENTENCE]
    assert all(text in cards[1].text_content() for text in ("About Acme", "2026-05-01", FOUNDING_SENTENCE, "Supported"))
    assert "Formula: 1200 / 40 = 30" in cards[2].text_content()
    assert SQL in cards[3].text_content()
    assert "Not supported by the source: 61,500" in cards[5].text_content()
    target = tree.get_element_by_id(cards[1].getparent().get("href")[1:])
    assert target.find_class("span")[0].text == STAFF_SENTENCE
    assert "The objective is met · $0.2500" in tree.text_content()


def test_result_citations_use_source_index():
    html = render_result(
        "Two (https://b.example), [one](https://a.example)", ["https://a.example", "https://b.example"]
    )
    assert lxml.html.fromstring(html).xpath("//a/@href") == ["#ref-2", "https://a.example"]


def test_citation_marks_are_rendered_outside_code_spans():
    body = r"`[1]` \[1] [2] [not in source: 5]"
    html = render_body(Report("", body, [Reference(1, "file:a")], [Claim("", "supported", end=len(body))]))
    assert html == "<p><code>[1]</code> [1] [2] <mark>not in source: 5</mark></p>\n"


def test_only_provided_images_are_embedded_once():
    tree = render_test_page(markdown="![a](a.png) ![b](https://e.example/b.png)", images={"a.png": b"a", "c.png": b"c"})
    assert tree.xpath("//img/@src") == ["data:image/png;base64,YQ==", "data:image/png;base64,Yw=="]


def test_idle_time_is_collapsed():
    tasks = [Task(1, "a", started=0, ended=10), Task(2, "b", after=[1], started=9e5, ended=9e5 + 10), Task(3, "c")]
    tree = render_test_page(tasks=tasks)
    first_width, second_width, _ = map(float, tree.xpath("//g/rect/@width"))
    assert first_width == second_width > 150
    assert len(tree.find_class("after")) == len(tree.find_class("break")) == 1
