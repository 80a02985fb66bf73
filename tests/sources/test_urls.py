from babyagi.sources.urls import extract_urls, make_file_uri, normalize_uri


def test_urls_are_extracted_from_prose():
    text = (
        "See (https://a.test/x_(y)), [b](https://b.test/p?q=1). Or c.org/pricing, 见https://d.test/页。 v2.1 me@e.org"
    )
    assert extract_urls(text) == [
        "https://a.test/x_(y)",
        "https://b.test/p?q=1",
        "https://c.org/pricing",
        "https://d.test/页",
    ]


def test_equivalent_urls_normalize_to_one_key():
    assert normalize_uri("HTTP://A.test/%E9%A1%B5/#top") == normalize_uri("a.test/页")
    assert normalize_uri("https://a.test/Page") != normalize_uri("https://a.test/page")
    assert normalize_uri("https://a.test/?id=1") != normalize_uri("https://a.test/?id=2")


def test_file_uri_escapes_spaces_and_parentheses():
    assert make_file_uri("Q1 (final) é#2.pdf") == "file:Q1%20%28final%29%20é#2.pdf"
    assert normalize_uri("file:Q1%20%28final%29%20é#2.pdf#page=3") == "file:Q1 (final) é#2.pdf"


def test_nfd_and_nfc_file_names_normalize_to_one_key():
    assert normalize_uri(make_file_uri("re\u0301sume\u0301.pdf")) == normalize_uri("file:r%C3%A9sumé.pdf")
