"""The order of primary sources and the detection of copies."""

from babyagi.documents import Document, Passage
from babyagi.sources.provenance import find_copies
from tests.fakes.web import make_article

RELEASE = [f"Aurora note {index}: " + " ".join(f"w{index}x{word}" for word in range(70)) + "." for index in range(4)]


async def test_official_and_named_sites_move_up_and_aggregators_down(web, harness):
    hosts = ["www.msn.com", "blog.test", "www.energy.gov", "aurora.test", "news.test", "a.test", "b.test", "far.gov.uk"]
    web.results["aurora"] = [f"https://{host}/" for host in hosts]
    hits = await harness.sources.search("Aurora pumps")  # No page is fetched.
    assert [hosts.index(hit.address.split("/")[2]) for hit in hits] == [2, 3, 1, 0, 4, 7, 5, 6]


async def test_copied_text_is_quoted_only_from_the_earlier_page(web, harness):
    web.pages["/copy"] = make_article("Aurora news", *RELEASE, date="2026-05-03")
    web.pages["/original"] = make_article("Press release", *RELEASE, date="2026-05-01")
    web.results["aurora"] = ["/copy", "/original"]
    output = await harness.call_tool("web_search", "Aurora note", broad=True)
    assert f"Source: {web.url}/original" in output and f"Source: {web.url}/copy" not in output
    assert f"copy of {web.url}/original" in output


def test_copy_keeps_the_passages_that_differ_or_are_short():
    shared_passages = [*map(Passage, RELEASE), Passage("It costs 10 euros a month.")]
    original = Document("https://a.test/", [*shared_passages, Passage(RELEASE[0].replace("w0x9 ", "11 "))])
    copy = Document(
        "https://b.test/", [*shared_passages, Passage(RELEASE[0].replace("w0x9 ", "12 "))], links=[original.address]
    )
    unrelated = Document("https://c.test/", [Passage(RELEASE[0]), Passage(" ".join(map(str, range(500))))])
    copies = find_copies([copy, unrelated, original])
    assert {url: (found.original_url, found.passage_indexes) for url, found in copies.items()} == {
        copy.address: (original.address, {0, 1, 2, 3})
    }
