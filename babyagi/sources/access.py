"""Which URLs a run may fetch and cite."""

from collections.abc import Callable, Iterable

from babyagi.errors import ToolError
from babyagi.events import Json
from babyagi.run import Run
from babyagi.sources.policy import SourcePolicy
from babyagi.sources.urls import add_default_scheme, normalize_uri


class PolicyViolationError(ToolError):
    """A page's host or date violates the run's `SourcePolicy`."""


class UrlAccessPolicy:
    """Enforces the site and date rules, and restricts a private run to the URLs that it was given or shown.

    Args:
        run: The run, which may become private at any time.
        user_policy: The user's site rules.
        record_state: Journals a state record, and passes it to `apply_record`.
    """

    def __init__(self, run: Run, user_policy: SourcePolicy, record_state: Callable[..., None]) -> None:
        self.user_policy = user_policy
        self._policy = user_policy
        self._run = run
        self._record_state = record_state
        self._user_urls: dict[str, str] = {}  # By normalized URL, as the user spelled them.
        self._shown_urls: dict[str, str] = {}  # By normalized URL, as a search or page spelled them.
        self._rejected_keys: set[str] = set()

    @property
    def policy(self) -> SourcePolicy:
        return self._policy

    def set_policy(self, policy: SourcePolicy) -> None:
        """Replace the current policy with `policy`, which is a restriction of `user_policy`."""
        self._policy = policy

    def apply_record(self, record: Json) -> None:
        match record:
            case {"hits": hits}:
                for hit in hits:
                    self._shown_urls.setdefault(normalize_uri(hit["address"]), hit["address"])
            case {"offered": urls}:
                self._shown_urls.update((normalize_uri(url), url) for url in urls)
            case {"given": urls}:
                self._user_urls.update((normalize_uri(url), url) for url in urls)
            case {"rejected": key}:
                self._rejected_keys.add(key)
            case {"admitted": key}:
                self._rejected_keys.discard(key)

    def add_user_urls(self, urls: Iterable[str]) -> None:
        if new_urls := [url for url in urls if not self.is_user_url(url)]:
            self._record_state(given=new_urls)

    def is_user_url(self, url: str) -> bool:
        return normalize_uri(url) in self._user_urls

    def is_shown(self, url: str) -> bool:
        return normalize_uri(url) in self._shown_urls

    def is_rejected(self, key: str) -> bool:
        """Return whether the page with the normalized URL `key` violated the policy, and so cannot be cited."""
        return key in self._rejected_keys

    def authorize_url(self, url: str) -> str:
        """Return the URL to request for the model-written `url`. Every tool that fetches must call this first.

        Raises:
            ToolError: The run is private, and `url` came from neither the user, a search nor a page.
        """
        key = normalize_uri(url)
        if not self._run.is_private:
            return add_default_scheme(url) if "://" in url else self._user_urls.get(key) or add_default_scheme(url)
        # Return the recorded spelling, because a choice of percent-escapes could encode private data.
        if known_url := self._user_urls.get(key) or self._shown_urls.get(key):
            return known_url
        raise ToolError("this run holds private data, so it reads only addresses from the user, a search or a page")

    def check_policy(self, requested_url: str, final_url: str, date: str = "") -> None:
        """Raise PolicyViolationError if `final_url` or `date` violates the policy, unless the user named the page."""
        if not self.is_user_url(requested_url) and (violation := self._policy.get_violation(final_url, date)):
            for key in {normalize_uri(requested_url), normalize_uri(final_url)} - self._rejected_keys:
                self._record_state(rejected=key)
            raise PolicyViolationError(violation)

    def admit_page(self, requested_url: str, final_url: str, date: str) -> None:
        """Check a fetched page as `check_policy` does, and revoke any earlier rejection of it."""
        self.check_policy(requested_url, final_url, date)
        for key in {normalize_uri(requested_url), normalize_uri(final_url)} & self._rejected_keys:
            self._record_state(admitted=key)
