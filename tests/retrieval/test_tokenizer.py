import pytest

from babyagi.retrieval.tokenizer import extract_query_terms, extract_terms, split_sentences, split_words


@pytest.mark.parametrize(
    ("first_word", "second_word"),
    [
        ("Prices", "pricing"),
        ("company", "companies"),
        ("stopped", "stop"),
        ("owns", "owner"),
        ("CAFÉ", "cafe"),
        ("Häuser", "Haus"),
        ("Straße", "STRASSEN"),
        ("Москва", "в Москве"),
        ("домов", "дома"),
        ("talo", "talossa"),
        ("talo", "talon"),
        ("ordered", "orders"),
        ("kaupunki", "kaupungissa"),
        ("Łódź", "lodz"),
        ("الكتاب", "كتاب"),
        ("热泵", "家用热泵的价格"),
        ("서울", "서울에서"),
        ("ราคา", "ตรวจสอบราคาสินค้า"),
        ("ポンプ", "ヒートポンプの"),
        ("भारत", "भारत।"),
        ("1,200", "1200"),
        ("ＧＰＵ", "新GPU卡"),
    ],
)
def test_inflected_forms_share_a_term(first_word, second_word):
    assert set(extract_terms(first_word)) & set(extract_terms(second_word))


@pytest.mark.parametrize(
    ("first_word", "second_word"), [("2023", "2024"), ("X12345a", "X12345b"), ("cat", "car"), ("भारत", "भरत")]
)
def test_unrelated_words_share_no_term(first_word, second_word):
    assert not set(extract_terms(first_word)) & set(extract_terms(second_word))


@pytest.mark.parametrize("forms", ["Иванов Иванова Ивановым", "Петров Петрова", "Παπαδόπουλος Παπαδόπουλου"])
def test_forms_of_a_name_have_one_stem(forms):
    assert len({word.stem for word in split_words(forms)}) == 1


def test_names_with_a_common_prefix_have_different_terms():
    assert set(extract_terms("Australia")) != set(extract_terms("Austria"))


def test_stop_words_are_kept_only_if_no_other_term_remains():
    assert list(extract_query_terms("What is the price?")) == extract_terms("price")
    assert list(extract_query_terms("The Who")) == extract_terms("The Who")


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. J. Smith paid $3.50, e.g. for tea. ", 'He said "No!" ', "Why?"],
        ["它很贵。", "他说：“好。”", "真的？"],
        ["1. Open it\n", "2. Close it"],
        ["It grew.[3] ", "Then it fell."],
        ["It is page 12. ", "Then it ends."],
    ],
)
def test_text_is_split_at_sentence_boundaries(expected):
    assert split_sentences("".join(expected)) == [sentence.strip() for sentence in expected]


@pytest.mark.parametrize(("text", "query"), [("revenue¹", "revenue"), ("$4,200¹", "4,200"), ("5 m²", "m2")])
def test_footnote_marker_is_not_part_of_a_term(text, query):
    assert set(extract_terms(query)) <= set(extract_terms(text))
