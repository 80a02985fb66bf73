"""A search result is short if one sentence answers the query."""

from babyagi.documents import Document, Passage
from babyagi.retrieval import select_passages

ANSWER = "The Velmar pump has a warranty of six years."
DISAGREEMENT = "Dealers give the Velmar pump a warranty of only two years."
WEAK_MATCH = "Velmar opened an office in Ghent."
PRICE = "It is listed at a price of 900 euros."
FILLERS = [f"Note {number} is on gardens." for number in range(8)]


def select_texts(query, texts, **options):
    documents = [
        Document(f"https://example.org/{index}", [Passage(text)]) for index, text in enumerate(texts + FILLERS)
    ]
    matches = select_passages(query, documents, max_tokens=8000, omit_weak_matches=True, **options)
    return {match.passage.text for match in matches}


def test_direct_match_omits_weak_matches_and_keeps_a_source_that_disagrees():
    assert select_texts("Velmar pump warranty", [WEAK_MATCH, ANSWER, DISAGREEMENT]) == {ANSWER, DISAGREEMENT}


def test_verb_that_opens_a_task_name_need_not_match():
    assert select_texts("Find out the Velmar pump warranty terms", [WEAK_MATCH, ANSWER]) == {ANSWER}


def test_passage_with_the_remaining_query_term_is_kept():
    assert select_texts("Velmar pump warranty price", [WEAK_MATCH, ANSWER, PRICE]) == {ANSWER, PRICE}


def test_weak_matches_are_kept_without_a_direct_match():
    assert WEAK_MATCH in select_texts("Velmar pump delivery schedule", [WEAK_MATCH, ANSWER])


def test_repeated_query_returns_the_weak_matches():
    assert WEAK_MATCH in select_texts("Velmar pump warranty", [ANSWER, WEAK_MATCH], skip=[("https://example.org/0", 0)])


def test_passage_after_the_direct_match_is_kept():
    continuation = "Registration extends it to ten years."
    document = Document("https://example.org/", [Passage(text) for text in (ANSWER, continuation, *FILLERS)])
    matches = select_passages("Velmar pump warranty", [document], max_tokens=8000, omit_weak_matches=True)
    assert [match.passage.text for match in matches] == [ANSWER, continuation]


def test_weak_matches_are_kept_in_a_multi_byte_script():
    weak_match = "Велмар открыл офис в Генте."
    assert weak_match in select_texts("гарантия насос Велмар", [weak_match, "Гарантия на насос Велмар: шесть лет."])
