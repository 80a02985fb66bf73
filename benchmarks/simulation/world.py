"""A seeded web of invented companies. Each owner is named only on the page of the company that it owns."""

import math
import random
import re
from dataclasses import dataclass

# The length of each ownership chain, by workload name.
WORKLOADS = {
    "single": [1],
    "wide": [1] * 12,
    "deep": [4, 3, 3, 2, 2, 1],
    "large": [4] * 4 + [3] * 8 + [2] * 8 + [1] * 4,
}
SYLLABLES = "bra cor del fen gal hov jun kel lom mar nix orv pel quo ras sul tev urn vox wyn zed".split()  # noqa: SIM905
FILLER_WORDS = (  # noqa: SIM905
    "market product quarter growth region customer supply design factory service contract "
    "research revenue partner launch export quality network history award strategy board "
    "shipping software material energy retail pricing demand office the of and in with for a"
).split()
# These sentences match a query and do not answer it.
DISTRACTOR_TEMPLATES = ["The staff of {} met a supplier.", "A retail owner praised {}."]
NAME_PATTERN = re.compile(r"\b[A-Z][a-z]{8}ia\b")
FACT_RANK_WEIGHTS = [60, 22, 10, 5, 3]
HIT_COUNT = len(FACT_RANK_WEIGHTS)
MEDIAN_SEARCH_SECONDS = 0.8
MEDIAN_PAGE_SECONDS = 0.5
MAX_LATENCY_SECONDS = 8.0


@dataclass(frozen=True)
class Company:
    name: str
    staff_count: int
    owner: str | None
    fact_rank: int  # The index of the search hit that contains the fact.

    @property
    def fact(self) -> str:
        return f"{self.name} has a staff of {self.staff_count} and its owner is {self.owner or 'nobody'}."

    @property
    def query(self) -> str:
        return f"{self.name} staff and owner"

    @property
    def task_name(self) -> str:
        return f"Look up {self.name}: staff and owner"

    @property
    def fact_path(self) -> str:
        return self.get_page_path(self.fact_rank)

    def get_page_path(self, rank: int) -> str:
        return f"/p/{self.name.lower()}/{rank}"


class World:
    """Ownership chains of `chain_lengths`. `seed` determines every name, page and latency."""

    def __init__(self, chain_lengths: list[int], seed: int) -> None:
        self.seed = seed
        rng = random.Random(seed)
        names: set[str] = set()
        while len(names) < sum(chain_lengths):
            names.add("".join(rng.sample(SYLLABLES, 3)).title() + "ia")
        unused_names = rng.sample(sorted(names), len(names))
        self.chains: list[list[Company]] = []
        for length in rng.sample(chain_lengths, len(chain_lengths)):
            chain_names = [unused_names.pop() for _ in range(length)]
            self.chains.append(
                [
                    Company(name, rng.randrange(101, 999), owner, rng.choices(range(HIT_COUNT), FACT_RANK_WEIGHTS)[0])
                    for name, owner in zip(chain_names, [*chain_names[1:], None], strict=True)
                ]
            )
        self.companies = {company.name: company for chain in self.chains for company in chain}

    @property
    def objective(self) -> str:
        root_names = ", ".join(chain[0].name for chain in self.chains)
        return f"Follow the chain of owners of {root_names}, and report the staff of every company on the way."

    def find_companies(self, text: str) -> list[Company]:
        return [self.companies[name] for name in dict.fromkeys(NAME_PATTERN.findall(text)) if name in self.companies]

    def compute_fact_recall(self, report: str) -> float:
        """Return the fraction of facts whose sentence occurs unchanged in `report`."""
        return sum(company.fact in report for company in self.companies.values()) / len(self.companies)

    def get_search_latency(self, company: Company) -> float:
        return self._sample_latency(company.name, MEDIAN_SEARCH_SECONDS, 0.4)

    def get_page_latency(self, path: str) -> float:
        return self._sample_latency(path, MEDIAN_PAGE_SECONDS, 0.8)

    def _sample_latency(self, key: str, median: float, sigma: float) -> float:
        """Return log-normal seconds that depend only on the seed and `key`, so that every client gets the same."""
        return min(MAX_LATENCY_SECONDS, random.Random(f"{self.seed}{key}").lognormvariate(math.log(median), sigma))

    def render_page(self, company: Company, rank: int) -> str:
        """Return an HTML article with a median length of about 3,000 tokens."""
        rng = random.Random(f"{self.seed}{company.name}{rank}")

        def generate_sentence() -> str:
            subject = company.name if rng.random() < 0.15 else "The"
            return f"{subject} {' '.join(rng.choices(FILLER_WORDS, k=rng.randrange(10, 20)))}."

        paragraph_count = min(70, max(5, round(rng.lognormvariate(math.log(24), 0.6))))
        paragraphs = [[generate_sentence() for _ in range(5)] for _ in range(paragraph_count)]
        for paragraph in paragraphs:
            paragraph += [template.format(company.name) for template in DISTRACTOR_TEMPLATES if rng.random() < 0.1]
        if rank == company.fact_rank:
            rng.choice(paragraphs).insert(2, company.fact)
        body = "".join(f"<p>{' '.join(paragraph)}</p>\n" for paragraph in paragraphs)
        return (
            f"<!doctype html><html><head><meta charset='utf-8'><title>{company.name}</title></head>"
            f"<body><nav><a href='/'>Home</a></nav><article><h1>{company.name}</h1>{body}</article></body></html>"
        )
