"""Scholarly search over three indexes, and the reading of full texts."""

from functools import partial
from pathlib import Path

import pytest

from babyagi import BabyAGI
from tests.fakes.model import make_tool_call_reply
from tests.fakes.pdf import make_pdf
from tests.fakes.web import WebResponse, make_article
from tests.loop.reply_scripts import DONE_PLAN, make_plan, script_by_role

ABSTRACT = "The drug cut the risk by 12% (p<0.05)."
FULL_TEXT = "Of 3,412 patients, 207 left the trial early."
PAPER = {
    "link": "/landing",
    "title": "Metformin and the risk of frailty in old age",
    "abstract": ABSTRACT,
    "date": "2025-02-01",
    "authors": ["Ana Lee", "Bo Kim"],
    "doi": "10.1000/frail.1",
}
JATS_ARTICLE = f"""<?xml version="1.0"?><!DOCTYPE article PUBLIC "-//NLM//DTD JATS//EN" "JATS-archivearticle1.dtd">
<article><front><article-meta><abstract><p>In short.</p></abstract></article-meta></front>
<body><sec><title>Results</title><p>{FULL_TEXT} <italic>Müller</italic> agrees.</p>
<table-wrap><caption><p>Doses</p></caption><table><thead><tr><th>Arm</th><th>Dose</th></tr></thead>
<tbody><tr><td>High</td><td>850 mg</td></tr><tr><td>Low</td><td>500 mg</td></tr></tbody>
</table></table-wrap></sec></body>
<back><ref-list><ref>An unrelated work.</ref></ref-list></back></article>"""

pytestmark = pytest.mark.usefixtures("keyless_terms")


@pytest.fixture
def open_indexes(open_harness):
    return partial(open_harness, serpapi_api_key=None)


async def test_indexes_are_merged_by_doi_and_title(web, open_indexes):
    web.papers["metformin"] = [PAPER]
    web.europe_pmc_papers["metformin"] = [PAPER | {"title": "Another title", "doi": "10.1000/FRAIL.1"}]
    web.arxiv_papers["metformin"] = [
        PAPER | {"link": "/abs/2501.00001v1"},
        PAPER | {"link": "/abs/2501.00002v3", "title": "A model of ageing"},
    ]
    async with open_indexes() as harness:
        harness.sources.access.set_policy(harness.sources.access.policy.restrict(since="2024"))
        hits = await harness.sources.search("Does metformin slow ageing?", scholarly=True)
        assert [hit.doi for hit in hits] == ["10.1000/frail.1", "10.48550/arXiv.2501.00002"]
        assert harness.sources.tracker.describe_engines() == "Searched with OpenAlex, Europe PMC and arXiv."
        assert harness.run.budget.settled_spend.searches == 1
        document = await harness.sources.get_document(hits[1].address)
    assert (document.authors, document.date, document.passages[0].text) == (PAPER["authors"], "2025-02-01", ABSTRACT)
    assert set(web.searches) == {
        "Does metformin slow ageing ",
        '(metformin slow ageing) AND FIRST_PDATE:[2024-01-01 TO 2999-12-31] NOT PUB_TYPE:"Retracted Publication"',
        "all:metformin AND all:slow AND all:ageing AND submittedDate:[202401010000 TO 299912312359]",
    }


@pytest.mark.parametrize("index_name", ["papers", "arxiv_papers"])
async def test_open_access_pdf_is_read_in_place_of_the_landing_page(web, open_indexes, index_name):
    getattr(web, index_name)["metformin"] = [PAPER | {"link": "/abs/1", "pdf": f"{web.url}/pdf/1"}]
    web.pages["/pdf/1"] = make_pdf([FULL_TEXT])
    async with open_indexes() as harness:
        await harness.call_tool("web_search", "metformin", scholarly=True)
    async with open_indexes() as harness:
        assert FULL_TEXT in await harness.call_tool("read_page", f"{web.url}/abs/1")
        document = await harness.sources.get_document(f"{web.url}/pdf/1")
    assert (document.title, document.authors, document.date) == (PAPER["title"], PAPER["authors"], "2025-02-01")
    assert document.doi and web.count_requests("/abs/1") == 0


@pytest.mark.parametrize("pdf_url", ["/refused.pdf", "http://excluded.test/paper.pdf"])
async def test_landing_page_is_read_if_the_full_text_is_refused_or_excluded(web, open_indexes, pdf_url):
    web.papers["metformin"] = [PAPER | {"pdf": web.url + pdf_url if pdf_url.startswith("/") else pdf_url}]
    web.pages |= {"/refused.pdf": WebResponse(status=403), "/landing": make_article("Journal", "A summary.")}
    async with open_indexes(sites="-excluded.test") as harness:
        (hit,) = await harness.sources.search("metformin", scholarly=True)
        assert (await harness.sources.read_document(hit.address)).passages[0].text == "A summary."
    assert "excluded" not in hit.full_text_url


async def test_europe_pmc_full_text_keeps_sections_and_tables(web, open_indexes):
    web.papers["metformin"] = [PAPER | {"pdf": f"{web.url}/refused.pdf"}]
    web.europe_pmc_papers["metformin"] = [PAPER | {"pmcid": "PMC7"}]
    web.pages["/europe-pmc/PMC7/fullTextXML"] = JATS_ARTICLE.encode()
    async with open_indexes() as harness:
        await harness.call_tool("web_search", "metformin", scholarly=True)
        output = await harness.call_tool("read_page", f"{web.url}/landing")
    assert all(text in output for text in ("[Results]", f"{FULL_TEXT} Müller agrees.", "High | 850 mg"))
    assert "unrelated" not in output


@pytest.mark.parametrize("fault", [WebResponse(status=429), WebResponse(status=503), WebResponse("<html>Busy</html>")])
async def test_failed_indexes_leave_the_others_and_then_the_web(web, open_indexes, keyless_terms, fault):
    keyless_terms.append("frailty")
    web.pages["/openalex/works"] = web.pages["/arxiv/api/query"] = fault
    web.europe_pmc_papers["metformin"] = [PAPER]
    async with open_indexes() as harness:
        (hit,) = await harness.sources.search("metformin", scholarly=True)
        assert (hit.address, hit.snippet) == ("https://europepmc.org/article/MED/1", f"Results {ABSTRACT}")
        web.pages["/europe-pmc/search"] = fault
        assert [hit.address for hit in await harness.sources.search("frailty", scholarly=True)] == [
            f"{web.url}/frailty"
        ]


async def test_slow_index_is_not_awaited_and_empty_indexes_give_no_hits(web, open_indexes, monkeypatch):
    monkeypatch.setattr("babyagi.sources.search.SLOW_INDEX_TIMEOUT_SECONDS", 0.05)
    web.papers["metformin"] = [PAPER]
    async with open_indexes() as harness:
        assert await harness.sources.search("nothing", scholarly=True) == []
        assert len(await harness.sources.search("metformin", scholarly=True)) == 1
    assert (web.count_requests("/arxiv/api/query"), web.count_requests("/ddg")) == (1, 0)  # arXiv's interval is 3 s.


@pytest.mark.parametrize("citation", ["[S1]", "({url}/landing)"])
def test_cited_abstract_is_exported_as_bibtex(model, web, command, citation):
    web.papers["metformin"] = [PAPER | {"journal": "Ageing"}]
    answer = f"The drug cut the risk by 12%. {citation.format(url=web.url)}"
    search_call = make_tool_call_reply("web_search", query="metformin", scholarly=True)
    model.responder = script_by_role(plan=[make_plan("Find trials"), DONE_PLAN], execute=[search_call, answer])
    BabyAGI(objective="Does metformin work?").run()
    assert command("show", "--output", "papers.bib").status == 0
    entry = Path("papers.bib").read_text()
    assert all(text in entry for text in ("@article", "Ana Lee and Bo Kim", "2025", "10.1000/frail.1"))
