import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from babyagi.documents import Document, Passage
from babyagi.errors import StorageError
from babyagi.retrieval import PassageIndex, select_passages
from babyagi.text import count_tokens

FILLER_WORDS = [
    "river",
    "stone",
    "market",
    "window",
    "garden",
    "engine",
    "paper",
    "winter",
    "harbour",
    "signal",
    "forest",
    "copper",
    "letter",
    "bridge",
]
FACT = "The Velmar pump has a warranty of nine years."


def make_filler(seed, sentence_count=7):
    rng = random.Random(seed)
    return " ".join(" ".join(rng.choices(FILLER_WORDS, k=11)).capitalize() + "." for _ in range(sentence_count))


def make_document(name, insertions=None, passage_count=20):
    passages = [
        Passage(f"{make_filler(f'{name}{index}')} {(insertions or {}).get(index, '')}".strip())
        for index in range(passage_count)
    ]
    return Document(f"https://{name}.example/", passages)


def get_locations(matches):
    return [(match.document.address, match.index) for match in matches]


def count_match_tokens(matches):
    return sum(count_tokens(match.passage.heading + match.passage.text) for match in matches)


@pytest.fixture
def documents():
    scattered_terms = "Velmar sells well. Each pump is loud. Ask about a warranty. Velmar is a pump firm."
    return [
        make_document("a", {2: scattered_terms}),
        make_document("b", {5: "A warranty helps."}),
        make_document("c", {17: FACT}),
    ]


def test_narrow_query_selects_few_passages_with_cooccurring_terms_first(documents):
    matches = select_passages("Velmar pump warranty", documents, max_tokens=8000)
    assert FACT in matches[0].passage.text
    assert 3 <= len(matches) <= 4
    assert [match.score for match in matches] == sorted((match.score for match in matches), reverse=True)


@pytest.mark.parametrize(
    ("query", "mention"),
    [
        ("survey the risks of fracking", "Fracking changed the valley."),
        ("Chancen und Gefahren der Kernkraft", "Die Kernkraft bleibt umstritten."),
        ("核电的历史与争议", "核电站建在海边。"),
    ],
)
def test_broad_query_selects_many_passages_from_many_sources(query, mention):
    dense_document = make_document("a", dict.fromkeys(range(20), mention * 2))
    matches = select_passages(
        query, [dense_document, make_document("b", {3: mention}), make_document("c", {9: mention})], max_tokens=8000
    )
    assert count_match_tokens(matches) > 2700
    assert {("https://b.example/", 3), ("https://c.example/", 9)} < set(get_locations(matches))


def test_breadth_and_broad_scale_the_token_budget(documents):
    options = [{"breadth": 0.7}, {}, {"breadth": 2}, {"broad": True}]
    sizes = [
        count_match_tokens(select_passages("Velmar pump warranty", documents, max_tokens=8000, **option))
        for option in options
    ]
    assert sizes == sorted(set(sizes))


@pytest.mark.parametrize("max_tokens", [0, 100, 250, 1000])
def test_max_tokens_is_a_hard_limit(documents, max_tokens):
    matches = select_passages("pump", documents, max_tokens=max_tokens, broad=True)
    assert max_tokens - 220 < count_match_tokens(matches) <= max_tokens


def test_skip_pages_through_all_passages(documents):
    shown_locations = []
    while matches := select_passages("Velmar pump warranty", documents, max_tokens=8000, skip=shown_locations):
        shown_locations += get_locations(matches)
    assert len(shown_locations) == len(set(shown_locations)) == 60


@pytest.mark.parametrize("query", ["zebra", "", "?"])
def test_query_without_matches_selects_first_passages(documents, query):
    assert get_locations(select_passages(query, documents, max_tokens=8000))[:3] == [
        (document.address, 0) for document in documents
    ]


def test_small_documents_are_shown_whole():
    documents = [Document(f"https://{name}.example/", [Passage("Price: $5"), Passage("—")]) for name in "ab"]
    assert len(select_passages("zebra", [*documents, Document("file:empty", [])], max_tokens=500)) == 4
    assert select_passages("zebra", [], max_tokens=500) == []


def test_a_heading_finds_the_values_under_it():
    cards = Document("file:plans", [Passage("$10 a month", heading) for heading in ("Basic", "Pro", "Team")])
    assert [match.index for match in select_passages("cost of Pro", [cards], max_tokens=500)] == [1, 0, 2]


def test_duplicate_is_dropped_but_conflicting_passage_is_kept():
    endings = {"a": FACT, "b": f"{FACT} Share this.", "c": FACT.replace("nine", "two")}
    documents = [
        Document(f"https://{name}.example/", [Passage(f"{make_filler(1)} {end}")]) for name, end in endings.items()
    ]
    first_locations = get_locations(select_passages("pump warranty", documents, max_tokens=8000))
    assert first_locations == [("https://a.example/", 0), ("https://c.example/", 0)]
    assert select_passages("pump warranty", documents, max_tokens=8000, skip=first_locations) == []


def test_the_same_clause_counts_in_each_of_the_users_files():
    files = [Document(f"file:{name}", [Passage(f"{make_filler(1)} {FACT}")]) for name in "ab"]
    assert len(select_passages("warranty", files, max_tokens=8000)) == 2


def test_candidates_limit_the_ranked_passages(documents):
    candidates = [("https://a.example/", 0), ("https://b.example/", 5)]
    assert (
        get_locations(select_passages("Velmar pump warranty", documents, max_tokens=8000, candidates=candidates))
        == candidates[::-1]
    )


@pytest.fixture
def index_path(tmp_path):
    return tmp_path / "home" / "passages.sqlite3"


def test_index_persists_and_filters_by_key(index_path, documents):
    PassageIndex(index_path).add_documents(zip("abc", documents, strict=True))
    index = PassageIndex(index_path)
    assert index.list_keys() == {"a", "b", "c"}
    assert index.find_candidates("nine years of warranties", "abc", 1) == [("c", 17)]
    assert index.find_candidates("nine years of warranties", ["b"], 5) == [("b", 5)]


@pytest.mark.parametrize("query", ["zebra", "", '" OR NEAR(x* -y) terms:'])
def test_index_returns_first_passages_without_matches(index_path, documents, query):
    index = PassageIndex(index_path)
    index.add_documents(zip("abc", documents, strict=True))
    assert index.find_candidates(query, ["a", "c"], 2) == [("a", 0), ("c", 0)]


@pytest.mark.parametrize(("query", "text"), [("热泵价格", "家用热泵的价格很高。"), ("Москва", "Он жил в Москве.")])
def test_index_matches_non_latin_scripts(index_path, query, text):
    index = PassageIndex(index_path)
    index.add_documents([("a", make_document("a", {7: text}))])
    assert index.find_candidates(query, ["a"], 5) == [("a", 7)]


def test_removed_or_replaced_text_is_erased_from_disk(index_path):
    index = PassageIndex(index_path)
    for number in range(12):
        index.add_documents(
            [(f"key{number}", make_document("a", {3: {4: "qzx7731secret", 8: "wvu5519secret"}.get(number, "")}))]
        )
    assert b"7731secret" in index_path.read_bytes()
    index.remove_documents(["key4"])
    index.add_documents([("key8", make_document("b"))])
    stored_bytes = b"".join(file.read_bytes() for file in index_path.parent.iterdir())
    assert [needle for needle in (b"7731secret", b"5519secret", b"key4") if needle in stored_bytes] == []
    assert len(index.list_keys()) == 11


def test_concurrent_writers_lose_no_documents(index_path):
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda number: PassageIndex(index_path).add_documents(
                    [(str(number % 10), make_document("a", passage_count=3))]
                ),
                range(20),
            )
        )
    assert len(PassageIndex(index_path).find_candidates("zebra", PassageIndex(index_path).list_keys(), 100)) == 30


@pytest.mark.parametrize("corruption_kind", ["garbage", "version"])
def test_corrupt_index_is_reset(index_path, documents, corruption_kind):
    index = PassageIndex(index_path)
    index.add_documents([("a", documents[0])])
    if corruption_kind == "garbage":
        index_path.write_bytes(b"not a database" * 500)
    else:
        database = sqlite3.connect(index_path)
        database.execute("PRAGMA user_version = 9999")
        database.close()
    assert index.list_keys() == set()
    index.add_documents([("c", documents[2])])
    assert index.find_candidates("warranty", ["c"], 1) == [("c", 17)]


def test_unopenable_index_raises_storage_error(tmp_path):
    with pytest.raises(StorageError, match="passage index"):
        PassageIndex(tmp_path).list_keys()
