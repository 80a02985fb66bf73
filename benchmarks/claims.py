"""Measures claim verification on labelled claims.

Each file is JSON Lines with `claim`, `source` (the text that it cites), `supported` and, optionally, `id` and `label`.
A claim counts as marked if its verdict is "unsupported" or "corrected". The verifier never sees the labels.

    python benchmarks/claims.py claims.jsonl                       # Rules and word overlap alone.
    python benchmarks/claims.py claims.jsonl --model --sample 60   # With the model at OPENAI_BASE_URL.
"""

import argparse
import asyncio
import json
import random
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from babyagi.citations import CitationVerifier, Statement
from babyagi.models.registry import create_gateway
from babyagi.run import ensure_run
from babyagi.settings import Settings
from babyagi.sources import parsers


class DocumentCollection(dict):
    async def get_document(self, uri):
        return self.get(uri)


def load_rows(path, sample_size, seed):
    """Return the rows of `path` in seeded random order. A sample has as many supported rows as unsupported ones."""
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line.strip()]
    generator = random.Random(seed)
    generator.shuffle(rows)
    if sample_size:
        groups = ([row for row in rows if row["supported"] == is_supported] for is_supported in (True, False))
        rows = [row for group in groups for row in group[: sample_size // 2]]
        generator.shuffle(rows)
    return rows


async def verify_rows(rows, use_model):
    uris = {row["source"]: f"https://source.example/{index}" for index, row in enumerate(rows)}
    documents = DocumentCollection()
    for source, uri in uris.items():
        documents[uri] = replace(await parsers.parse("file:source.md", source.encode()), address=uri)
    settings = Settings.load()
    async with ensure_run("claims", settings) as run:
        verifier = CitationVerifier(documents, await create_gateway(settings) if use_model else None)
        claims = await verifier.verify_statements([Statement(row["claim"], [uris[row["source"]]]) for row in rows])
        return claims, run.budget.settled_spend


def print_scores(rows, claims, show_errors):
    totals, marked, label_totals, label_marked = Counter(), Counter(), Counter(), Counter()
    for row, claim in zip(rows, claims, strict=True):
        is_marked = claim.verdict in ("unsupported", "corrected")
        totals[row["supported"]] += 1
        marked[row["supported"]] += is_marked
        if not row["supported"] and "label" in row:
            label_totals[row["label"]] += 1
            label_marked[row["label"]] += is_marked
        if show_errors and is_marked == row["supported"]:
            print(f"  {'false mark' if is_marked else 'missed'} {row.get('id', '')}: {row['claim']} => {claim.reason}")
    caught_share, false_mark_share = (marked[key] / max(totals[key], 1) for key in (False, True))
    print(f"  caught {caught_share:.1%} ({marked[False]} of {totals[False]})")
    print(f"  false marks {false_mark_share:.1%} ({marked[True]} of {totals[True]})")
    print(f"  balanced accuracy {(caught_share + 1 - false_mark_share) / 2:.1%}")
    print(
        "  caught by label:",
        ", ".join(f"{label} {label_marked[label]}/{total}" for label, total in label_totals.items()),
    )
    if unverified_count := sum(claim.verdict == "unverified" for claim in claims):
        print(f"  unverified, and counted as not marked: {unverified_count}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--model", action="store_true", help="also use the configured model")
    parser.add_argument("--sample", type=int, help="the number of rows to draw from each file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--errors", action="store_true", help="print each false mark and each miss")
    arguments = parser.parse_args()
    for path in arguments.files:
        rows = load_rows(path, arguments.sample, arguments.seed)
        start_time = time.monotonic()
        claims, spend = asyncio.run(verify_rows(rows, arguments.model))
        print(f"{path.name}: {len(rows)} claims, {time.monotonic() - start_time:.1f} s, {spend}")
        print_scores(rows, claims, arguments.errors)


if __name__ == "__main__":
    main()
