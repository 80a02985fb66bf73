from datetime import date

import pytest

from babyagi.errors import SettingsError
from babyagi.sources.policy import SourcePolicy


def test_sites_cover_subdomains_and_nothing_else():
    policy = SourcePolicy.from_sites(["https://www.NIH.gov/news", "*.edu", "-blog.nih.gov", "+mit.edu"])
    assert not policy.get_violation("https://pubmed.ncbi.nih.gov/1")
    assert not policy.get_violation("https://web.mit.edu./")
    for url in ["https://notnih.gov/", "https://nih.gov.example.com/", "https://nih.gov@example.com/"]:
        assert "uses only nih.gov, edu" in policy.get_violation(url)
    assert "excluded" in policy.get_violation("https://blog.nih.gov/a")
    assert policy.is_preferred("https://web.mit.edu/")
    assert policy.format_query("metformin") == "metformin (site:nih.gov OR site:edu)"


@pytest.mark.parametrize(
    ("requested_sites", "expected_sites"),
    [(["nih.gov", "example.com"], ("nih.gov",)), (["example.com"], ("gov", "who.int")), (["int"], ("who.int",))],
)
def test_a_plan_cannot_widen_the_users_sites(requested_sites, expected_sites):
    assert SourcePolicy.from_sites(["gov", "who.int"]).restrict(only=requested_sites).only == expected_sites


def test_a_site_that_the_user_mistyped_is_not_dropped_silently():
    with pytest.raises(SettingsError, match=r"nih\.gov who\.int"):
        SourcePolicy.from_sites(["nih.gov who.int"])


def test_unicode_and_punycode_hosts_are_equivalent():
    assert SourcePolicy.from_sites(["-bücher.test"]).get_violation("https://xn--bcher-kva.test/")


def test_too_many_sites_are_omitted_from_the_query():
    assert SourcePolicy.from_sites(f"v{index}.test" for index in range(25)).format_query("v24 pricing") == "v24 pricing"


def test_malformed_or_contradictory_restrictions_are_ignored():
    user_policy = SourcePolicy(only=("nih.gov",), since=date(2024, 1, 1))
    assert (
        user_policy.restrict(only=["good journals", ""], exclude=["gov"], since="recently", until="2020") == user_policy
    )
    assert user_policy.restrict(since="2020-01-01", until="2024-13-01") == user_policy
    assert SourcePolicy(exclude=("a.com",)).restrict(only=["a.com"]).only == ()


@pytest.mark.parametrize(
    ("publication_date", "is_allowed"),
    [("", True), ("2024", True), ("2024-03", True), ("2024-03-15T08:00", True), ("2024-12-31", True),
     ("2024-03-14", False), ("2023", False), ("2025-01", False)],
)  # fmt: skip
def test_date_range_is_inclusive_at_any_precision(publication_date, is_allowed):
    policy = SourcePolicy().restrict(since="2024-03-15", until="2024")
    assert (not policy.get_violation("https://a.test/", publication_date)) == is_allowed


def test_publisher_name_is_not_used_as_a_site_restriction():
    assert SourcePolicy().restrict(only=["PubMed", "WHO"]) == SourcePolicy()
    assert SourcePolicy().restrict(only=["Nature", ".edu", "de", "who.int"]).only == ("edu", "de", "who.int")
