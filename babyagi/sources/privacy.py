"""Approval of search queries that contain names, numbers or phrases held only by private sources.

Text is reduced to a set of terms, and a query's terms are compared with those of private and of public text. Both
are read from the run's journal, so they are shared by all child runs and survive a resume.
"""

import asyncio
import hashlib
import re
import unicodedata
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from babyagi.concurrency import run_in_thread
from babyagi.documents import FILE_SCHEME
from babyagi.errors import ToolError
from babyagi.retrieval.tokenizer import Word, split_words
from babyagi.run import Action, Run, get_current_run

type TextKind = Literal["user", "approved", "private", "image"]

BLOB_PREFIX = "query guard/"
MIN_NUMBER_DIGITS = 3
MIN_IDENTIFIER_DIGITS = 7  # A number this long needs approval even if no source spells it this way.
MAX_LISTED_TERM_COUNT = 12
_SOURCE_STEP_PATTERN = re.compile(r"(?:^|/)(?:tool|recall)(?:~\d+)?$")
_YEAR_PATTERN = re.compile(r"(?:19|20)\d\d")
_DIGIT_GROUPS_PATTERN = re.compile(r"\d+(?:[ ,.\-/]\d+)*")


def record_text(run: Run, kind: TextKind, text: str = "") -> None:
    """Record model input that is not the result of a tool or recall step.

    Args:
        run: The run or any of its children.
        kind: "user" for the user's own words, "approved" for an approved query, "private" for private text, and
            "image" for a private image, whose text is unknown.
        text: The text; empty for an image.
    """
    data = text.encode(errors="replace")
    key = hashlib.sha256(data).hexdigest()
    run.enqueue_write(run.journal_writer.put_blob, f"{BLOB_PREFIX}{kind}/{key}", key, data)


def _iter_numbers(text: str) -> Iterator[tuple[str, str]]:
    """Yield each number as written and as ASCII digits without separators. Years and short numbers are omitted."""
    for match in _DIGIT_GROUPS_PATTERN.finditer(text):
        groups = ["".join(str(unicodedata.decimal(digit)) for digit in part) for part in re.findall(r"\d+", match[0])]
        digits = "".join(groups)
        is_list = (
            all(len(group) < MIN_NUMBER_DIGITS or _YEAR_PATTERN.fullmatch(group) for group in groups)
            and " " in match[0]
        )
        if len(digits) >= MIN_NUMBER_DIGITS and not is_list and not all(map(_YEAR_PATTERN.fullmatch, groups)):
            yield match[0], digits
        for group in groups if len(groups) > 1 else ():
            if len(group) >= MIN_NUMBER_DIGITS and not _YEAR_PATTERN.fullmatch(group):
                yield match[0], group


def _iter_phrases(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """Yield the sequences of two and three consecutive words."""
    for length in (2, 3):
        for start in range(len(words) - length + 1):
            yield words[start : start + length]


def _get_phrase_key(words: Iterable[Word]) -> str:
    return " ".join(word.folded for word in words)


@dataclass
class _TermSet:
    exact: set[str] = field(default_factory=set)  # Folded words, phrases and numbers.
    stems: set[str] = field(default_factory=set)
    lowercase_stems: set[str] = field(default_factory=set)

    def add_text(self, text: str) -> None:
        words = split_words(text)
        self.exact.update(word.folded for word in words)
        self.exact.update(map(_get_phrase_key, _iter_phrases(words)))
        self.exact.update(digits for _, digits in _iter_numbers(text))
        self.stems.update(word.stem for word in words)
        self.lowercase_stems.update(word.stem for word in words if word.text.islower())


class QueryGuard:
    """Checks the search queries of a private run.

    Args:
        run: The run whose journal has the private and the public text.
        get_file_texts: Returns the text of the user's files that may match a query, shown to a model or not.
    """

    def __init__(self, run: Run, get_file_texts: Callable[[str], Awaitable[list[str]]]) -> None:
        self._run = run
        self._get_file_texts = get_file_texts
        self._private_terms = _TermSet()
        self._public_terms = _TermSet()
        self._user_terms = _TermSet()
        self._has_private_image = False
        self._loaded_names: set[str] = set()
        self._lock = asyncio.Lock()

    async def authorize_query(self, query: str) -> None:
        """Request approval if `query` has private terms. Those of an approved query count as public afterwards.

        Raises:
            ToolError: Approval was denied. The message names the terms, for the model.
        """
        if not self._run.is_private or self._has_only_user_terms(query):
            return
        file_texts = await self._get_file_texts(query)
        async with self._lock:
            texts, steps = await self._run.call_journal(self._load_new_records)
            await run_in_thread(self._add_records, texts, steps)
            terms = await run_in_thread(self._find_private_terms, query, file_texts)
        if not terms:
            return
        listing = ", ".join(f'"{term}"' for term in terms[:MAX_LISTED_TERM_COUNT])
        details = f"Send this query to a search engine: {query}\nOnly private sources contain: {listing}"
        verdict = await get_current_run().request_approval(Action("web_search", {"query": query}, details))
        if not verdict.allowed:
            raise ToolError(
                f"The query was not sent: it contains {listing} from private sources, which needs approval, and "
                f"{verdict.reason or 'the user said no'}. Search in general terms, or say that this was not looked up."
            )
        record_text(self._run, "approved", query)

    def _has_only_user_terms(self, query: str) -> bool:
        """Return whether the user wrote every word and number, so that no private text need be loaded."""
        terms = [*(word.folded for word in split_words(query)), *(digits for _, digits in _iter_numbers(query))]
        return self._user_terms.exact.issuperset(terms)

    def _load_new_records(self) -> tuple[list[tuple[str, str]], list[tuple[str, Any]]]:
        """Return the (blob name, text) and (step path, result) pairs that have not been added yet."""
        journal = self._run.journal
        run_id = self._run.id
        texts = []
        steps = []
        for name, key in journal.get_blob_keys_by_name(run_id).items():
            if name.startswith(BLOB_PREFIX) and name not in self._loaded_names:
                texts.append((name, (journal.get_blob(key) or b"").decode()))
        for path, is_finished in journal.get_step_states(run_id).items():
            if is_finished and path not in self._loaded_names and _SOURCE_STEP_PATTERN.search(path):
                steps.append((path, journal.get_step_result(run_id, path)))
        return texts, steps

    def _add_records(self, texts: list[tuple[str, str]], steps: list[tuple[str, Any]]) -> None:
        for name, text in texts:
            kind = name.split("/")[1]
            self._has_private_image |= kind == "image"
            (self._private_terms if kind == "private" else self._public_terms).add_text(text)
            if kind == "user":
                self._user_terms.add_text(text)
        for _, result in steps:
            if isinstance(result, str):  # Recalled results.
                self._private_terms.add_text(result)
            elif isinstance(result, dict) and not result.get("failed", True):
                uris = [uri for uri, _ in result["artifact"].get("shown", ())]
                is_public = "search" in result["artifact"] or (
                    uris and not any(uri.startswith(FILE_SCHEME) for uri in uris)
                )
                (self._public_terms if is_public else self._private_terms).add_text(result["text"])
                self._has_private_image |= "images" in result and not is_public
        self._loaded_names.update(name for name, _ in [*texts, *steps])

    def _find_private_terms(self, query: str, file_texts: list[str]) -> list[str]:
        file_terms = _TermSet()
        for text in file_texts:
            file_terms.add_text(text)
        private_sets = (self._private_terms, file_terms)
        public_terms = self._public_terms.exact

        def is_private_name(word: Word, is_first: bool) -> bool:
            """A name is capitalized in the query or everywhere in private text, or is in a script without case."""
            if word.is_stop_word or word.text.isdecimal():
                return False
            is_marked = not (word.text.islower() and word.text.isalpha())
            if is_marked and self._has_private_image:
                return True
            containing_sets = [terms for terms in private_sets if word.stem in terms.stems]
            is_common_word = any(word.stem in terms.lowercase_stems for terms in containing_sets)
            is_sentence_case = is_first and word.text.isalpha() and word.text.istitle()
            return bool(containing_sets) and (not is_common_word or (is_marked and not is_sentence_case))

        def is_private(term: str) -> bool:
            return term not in public_terms and any(term in terms.exact for terms in private_sets)

        words = split_words(query)
        names = {word for index, word in enumerate(words) if is_private_name(word, index == 0)}
        matches = [word.text for word in words if word in names and word.folded not in public_terms]
        for number, digits in _iter_numbers(query):
            is_unverifiable = self._has_private_image or len(digits) >= MIN_IDENTIFIER_DIGITS
            if is_private(digits) or (is_unverifiable and digits not in public_terms):
                matches.append(number)
        for phrase in _iter_phrases(words):
            content_words = [word for word in phrase if not word.is_stop_word]
            is_distinctive = len(content_words) >= 2 and (len(phrase) == 3 or names.issuperset(phrase))
            is_from_user = all(word.stem in self._user_terms.stems for word in content_words)
            is_listed = any(word.text in match for word in phrase for match in matches)
            if is_distinctive and not is_from_user and not is_listed and is_private(_get_phrase_key(phrase)):
                matches.append(" ".join(word.text for word in phrase))
        return list(dict.fromkeys(matches))
