"""Measures how often a search shows the evidence for a question, in its own file and in a directory of similar files.

    python benchmarks/documents.py DIRECTORY [--cache DIRECTORY]

DIRECTORY has `pdfs/` and `questions.jsonl`, whose lines have `file`, `question`, `searches` and `evidence`. A file is
named SUBJECT_YEAR..., and a search of the directory starts with that subject, as the question spells it, and year.
The published figures use questions and filings from https://github.com/patronus-ai/financebench.
"""

import argparse
import asyncio
import json
import re
import statistics
import tempfile
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from babyagi.agent.tool_loop import MAX_RESULT_TOKENS
from babyagi.documents import Document, join_passages
from babyagi.retrieval import PassageIndex, SearchScope, select_segments
from babyagi.retrieval.document_ranking import rank_documents
from babyagi.sources.parsers import parse
from babyagi.text import encode_json

MIN_COVERAGE = 0.6  # The fraction of each piece of evidence's word pairs that must be shown.


def extract_word_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(re.findall(r"[^\W_]+", text.casefold())))


def contains_evidence(text: str, evidence: list[str]) -> bool:
    shown_pairs = extract_word_pairs(text)
    return all(len(pairs & shown_pairs) >= MIN_COVERAGE * len(pairs) for pairs in map(extract_word_pairs, evidence))


def build_query_prefix(question: dict) -> str:
    subject, year, quarter = re.match(r"(.+?)_(\d{4})(Q\d)?", question["file"]).groups("")
    words = re.findall(r"[^\W_]+", question["question"])
    phrases = [" ".join(words[start : start + length]) for start in range(len(words)) for length in (1, 2, 3)]
    joined_subject = subject.replace("_", "").lower()
    names = [text for text in phrases if len(text) > 1 and joined_subject.startswith(text.replace(" ", "").lower())]
    return f"{max(names, key=len, default=subject.replace('_', ' ').title())} {year} {quarter}"


async def load_document(path: Path, cache_directory: Path) -> Document:
    if not (cache_path := cache_directory / f"{path.name}.json").exists():
        cache_path.write_bytes(encode_json(await parse(f"file:{path.name}", path.read_bytes())))
    return Document.from_dict(json.loads(cache_path.read_bytes()))


def measure_searches(
    name: str, questions: list[dict], documents: dict[str, Document], index: PassageIndex | None
) -> None:
    """Search `index` or, without one, only the question's file."""
    is_first, is_shown, has_evidence, token_counts, durations = [], [], [], [], []
    passage_counts = {key: len(document.passages) for key, document in documents.items()}
    for question in questions:
        expected_document = documents[question["file"]]
        matches = []
        for search in question["searches"]:
            start_time = time.process_time()
            query = f"{build_query_prefix(question)} {search}" if index else search
            ranking = rank_documents(index, query, passage_counts) if index else [(question["file"], 1, None)]
            scopes = [SearchScope(documents[key], weight, candidates) for key, weight, candidates in ranking]
            matches += select_segments(query, scopes, max_tokens=MAX_RESULT_TOKENS * 4 // 5)
            durations.append(time.process_time() - start_time)
        indexes = sorted({match.index for match in matches if match.document is expected_document})
        is_first.append(matches[0].document is expected_document)
        is_shown.append(bool(indexes))
        text = join_passages(expected_document.passages[position] for position in indexes)
        has_evidence.append(contains_evidence(text, question["evidence"]))
        token_counts.append(sum(len(match.passage.text) for match in matches) / 4)
    print(
        f"{name}: file first {statistics.mean(is_first):.0%}, file shown {statistics.mean(is_shown):.0%}, "
        f"evidence {statistics.mean(has_evidence):.0%} of {len(questions)}; {statistics.mean(token_counts):,.0f} "
        f"tokens a question; median {statistics.median(durations):.2f} s of CPU a search",
        flush=True,
    )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--cache", type=Path, help="an existing directory that keeps parsed files between runs")
    arguments = parser.parse_args()
    questions = [json.loads(line) for line in (arguments.directory / "questions.jsonl").read_text().splitlines()]
    with tempfile.TemporaryDirectory() as temporary_directory:
        paths = sorted((arguments.directory / "pdfs").glob("*.pdf"))
        documents = {
            path.name: await load_document(path, arguments.cache or Path(temporary_directory)) for path in paths
        }
        measure_searches("its own file", questions, documents, None)
        renamed_documents = {
            key: replace(document, address=f"file:scan{number}.pdf")
            for number, (key, document) in enumerate(documents.items())
        }
        for name, collection in (("directory", documents), ("directory, meaningless names", renamed_documents)):
            index = PassageIndex(Path(temporary_directory, f"{name}.sqlite3"))
            index.add_documents(collection.items())
            measure_searches(name, questions, collection, index)


if __name__ == "__main__":
    asyncio.run(main())
