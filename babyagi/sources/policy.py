"""Restrictions on the sites and publication dates of a run's sources."""

import datetime
import re
from collections.abc import Iterable
from dataclasses import dataclass

from babyagi.errors import SettingsError
from babyagi.sources.urls import add_default_scheme, get_host

MAX_QUERY_SITE_COUNT = 12  # Engines truncate long queries. `get_violation` enforces longer lists.
# Rejects a publisher name such as "PubMed", which as the only allowed site would exclude every source.
_DOMAIN_PATTERN = re.compile(r".+\..+|[a-z]{2}|com|edu|gov|int|mil|net|org")


def parse_site(text: str) -> str:
    """Return the host in `text`, or "": `https://www.nih.gov/news` gives `nih.gov`, and `*.edu` gives `edu`."""
    host = get_host(add_default_scheme(text.strip().removeprefix("site:").lstrip("*."))).removeprefix("www.")
    return host if re.fullmatch(r"[\w-]+(\.[\w-]+)*", host) else ""


def _parse_sites(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(parse_site, texts))))


def _is_within_sites(host: str, sites: Iterable[str]) -> bool:
    return any(host == site or host.endswith(f".{site}") for site in sites)


def _parse_date_bound(value: datetime.date | str | None, *, is_upper_bound: bool) -> datetime.date | None:
    """Return the first day, or with `is_upper_bound` the last, of a year, month or date; None if `value` is invalid."""
    match = re.match(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?(?![\d-])", str(value or "").strip())
    if not match:
        return None
    year = int(match[1])
    month = int(match[2] or (12 if is_upper_bound else 1))
    try:
        day = datetime.date(year, month, int(match[3] or 1))
        if is_upper_bound and not match[3]:
            return datetime.date(year + month // 12, month % 12 + 1, 1) - datetime.timedelta(days=1)
    except ValueError:
        return None
    return day


@dataclass(frozen=True)
class SourcePolicy:
    """A site includes its subdomains. The date range is inclusive, and undated sources are allowed."""

    only: tuple[str, ...] = ()
    prefer: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    since: datetime.date | None = None
    until: datetime.date | None = None

    def __str__(self) -> str:
        """Return the text that stored search cache keys hash. Changing it makes resumed runs repeat their searches."""
        return (
            f"SourcePolicy(only={self.only!r}, prefer={self.prefer!r}, exclude={self.exclude!r}, "
            f"since={self.since!r}, until={self.until!r})"
        )

    @classmethod
    def from_sites(cls, sites: Iterable[str]) -> SourcePolicy:
        """Parse `--sites`: `site` is added to the allowlist, `+site` is preferred and `-site` is excluded."""
        sites = [site.strip() for site in sites]
        if invalid_sites := [site for site in sites if not parse_site(site.lstrip("+-"))]:
            raise SettingsError(
                f"--sites holds {invalid_sites[0]!r}: it should be a list such as nih.gov,+who.int,-x.com."
            )
        return cls(
            only=_parse_sites(site for site in sites if not site.startswith(("+", "-"))),
            prefer=_parse_sites(site[1:] for site in sites if site.startswith("+")),
            exclude=_parse_sites(site[1:] for site in sites if site.startswith("-")),
        )

    def restrict(
        self,
        *,
        only: Iterable[str] = (),
        prefer: Iterable[str] = (),
        exclude: Iterable[str] = (),
        since: datetime.date | str | None = None,
        until: datetime.date | str | None = None,
    ) -> SourcePolicy:
        """Return a policy with these added restrictions, ignoring any that are malformed or conflict with this one."""
        allowed_sites = tuple(
            site
            for site in _parse_sites(only)
            if _DOMAIN_PATTERN.fullmatch(site) and not _is_within_sites(site, self.exclude)
        )
        if self.only:
            common_sites = [site for site in allowed_sites if _is_within_sites(site, self.only)]
            allowed_sites = _parse_sites(
                [*common_sites, *(site for site in self.only if _is_within_sites(site, allowed_sites))]
            )
        allowed_sites = allowed_sites or self.only
        excluded_sites = [
            site
            for site in _parse_sites(exclude)
            if not any(_is_within_sites(allowed_site, [site]) for allowed_site in (*allowed_sites, *self.prefer))
        ]
        start_date = max(filter(None, [self.since, _parse_date_bound(since, is_upper_bound=False)]), default=None)
        end_date = min(filter(None, [self.until, _parse_date_bound(until, is_upper_bound=True)]), default=None)
        if start_date and end_date and start_date > end_date:
            start_date = self.since
            end_date = self.until
        return SourcePolicy(
            allowed_sites,
            _parse_sites([*self.prefer, *prefer]),
            _parse_sites([*self.exclude, *excluded_sites]),
            start_date,
            end_date,
        )

    def get_violation(self, url: str, date: str = "") -> str:
        """Return the reason why `url` or `date` violates the policy, or ""."""
        host = get_host(url)
        if _is_within_sites(host, self.exclude):
            return f"{host} is excluded from this run's sources"
        if self.only and not _is_within_sites(host, self.only):
            return f"this run uses only {', '.join(self.only)}"
        if self.since and (_parse_date_bound(date, is_upper_bound=True) or self.since) < self.since:
            return f"it is dated {date}, before {self.since}"
        if self.until and (_parse_date_bound(date, is_upper_bound=False) or self.until) > self.until:
            return f"it is dated {date}, after {self.until}"
        return ""

    @property
    def is_restrictive(self) -> bool:
        return bool(self.only or self.exclude or self.since or self.until)

    def is_preferred(self, url: str) -> bool:
        return _is_within_sites(get_host(url), self.prefer)

    def format_query(self, query: str) -> str:
        """Return `query` with `site:` operators for the allowed or excluded sites."""
        if 0 < len(self.only) <= MAX_QUERY_SITE_COUNT and "site:" not in query:
            sites = " OR ".join(f"site:{site}" for site in self.only)
            return f"{query} ({sites})" if len(self.only) > 1 else f"{query} {sites}"
        return " ".join([query, *(f"-site:{site}" for site in self.exclude[:MAX_QUERY_SITE_COUNT])])

    def get_time_range(self) -> str | None:
        """Return the shortest of day, week, month and year that includes `since`, for engines without date filters."""
        if not self.since:
            return None
        age_days = (datetime.date.today() - self.since).days + 1
        return next(
            (
                name
                for name, range_days in {"day": 1, "week": 7, "month": 30, "year": 365}.items()
                if age_days <= range_days
            ),
            None,
        )
