"""Measures on XQuAD how often the passages selected for a model contain the evidence.

    python benchmarks/evidence.py XQUAD_DIRECTORY

XQUAD_DIRECTORY is a clone of https://github.com/google-deepmind/xquad. Every language in the directory is measured.
Articles are joined into untitled pages of about 4,000 tokens. Each question is run against five pages, among which
its gold page has a random rank. The exit status is 1 if a goal is missed.
"""

import argparse
import asyncio
import html
import json
import random
import re
import statistics
import sys
import time
from pathlib import Path

from babyagi.documents import Document
from babyagi.retrieval import PassageMatch, select_passages
from babyagi.retrieval.tokenizer import split_sentences_with_spacing
from babyagi.sources.parsers import parse

PAGE_TOKENS = 4000
PAGES_PER_QUESTION = 5
MAX_CONTEXT_TOKENS = 8000
EVIDENCE_GOAL = 0.95
BROAD_GOAL_TOKENS = 2000
BROAD_GOAL_SOURCES = 3
THAI_SENTENCE_PATTERN = re.compile("(?<=[ก-๛] )(?=[ก-๛])")
# Model-written questions about a whole article. They are not flagged as broad: passage selection must detect that.
# The first and last English templates contain its trigger phrases; the others depend on the distribution of matches.
BROAD_QUESTION_TEMPLATES = {
    "en": ["survey the risks of {}", "{}: history, impact and criticism", "What is known about {}?"],
    "zh": ["综述{}的风险", "{}的历史、影响和争议", "关于{}有哪些已知情况？"],
}
TOPICS = {
    "en": ["Warsaw", "Tesla", "oxygen", "the Amazon rainforest", "steam engines", "Genghis Khan", "the immune system"],
    "zh": ["华沙", "特斯拉", "氧", "亚马逊雨林", "蒸汽机", "成吉思汗", "免疫系统"],
}


async def build_page(number: int, paragraphs: list[dict]) -> Document:
    body = "".join(f"<p>{html.escape(paragraph['context'])}</p>" for paragraph in paragraphs)
    return await parse(f"https://example.org/{number}", f"<html><body>{body}</body></html>".encode(), "text/html")


def group_paragraphs(articles: list[list[dict]]) -> list[list[dict]]:
    groups: list[list[dict]] = [[]]
    for paragraph in (paragraph for article in articles for paragraph in article):
        if estimate_tokens("".join(member["context"] for member in groups[-1])) >= PAGE_TOKENS:
            groups.append([])
        groups[-1].append(paragraph)
    return groups


def estimate_tokens(text: str) -> int:
    """Approximate a model's token count as 4 UTF-8 bytes per token, for both English and Chinese."""
    return len(text.encode()) // 4


def join_passages(matches: list[PassageMatch]) -> str:
    return "\n".join(match.document.passages[match.index].text for match in matches)


def find_answer_sentence(context: str, start: int) -> str:
    """Return the sentence at the offset `start`. Thai has no full stop, and separates its sentences with spaces."""
    is_thai = re.search("[ก-๛]", context)
    for sentence in THAI_SENTENCE_PATTERN.split(context) if is_thai else split_sentences_with_spacing(context):
        if (start := start - len(sentence)) < 0:
            break
    return sentence


def contains_sentence(text: str, sentence: str) -> bool:
    return "".join(sentence.split()) in "".join(text.split())


async def measure_evidence_recall(articles: list[list[dict]], seed: int) -> bool:
    rng = random.Random(seed)
    groups = group_paragraphs(rng.sample(articles, len(articles)))
    pages = [await build_page(number, group) for number, group in enumerate(groups)]
    has_evidence = []
    token_counts = []
    passage_counts = []
    seconds = []
    for gold_page, group in zip(pages, groups, strict=True):
        for paragraph in group:
            for question in paragraph["qas"]:
                hits = rng.sample([other for other in pages if other is not gold_page], PAGES_PER_QUESTION - 1)
                hits.insert(rng.randrange(PAGES_PER_QUESTION), gold_page)
                start = time.process_time()
                matches = select_passages(
                    question["question"], hits, max_tokens=MAX_CONTEXT_TOKENS, omit_weak_matches=True
                )
                seconds.append(time.process_time() - start)
                text = join_passages(sorted(matches, key=lambda match: (match.document.address, match.index)))
                has_evidence.append(
                    contains_sentence(
                        text, find_answer_sentence(paragraph["context"], question["answers"][0]["answer_start"])
                    )
                )
                token_counts.append(estimate_tokens(text))
                passage_counts.append(len(matches))
    print(
        f"  evidence: {statistics.mean(has_evidence):.1%} of {len(has_evidence)} questions; "
        f"mean {statistics.mean(token_counts):.0f} tokens in {statistics.mean(passage_counts):.1f} passages, "
        f"median {statistics.median(token_counts):.0f}; {statistics.median(seconds) * 1000:.1f} ms of CPU a question"
    )
    return statistics.mean(has_evidence) >= EVIDENCE_GOAL


async def measure_breadth(articles: list[list[dict]], language: str, seed: int) -> bool:
    """Each of the five pages gets one paragraph of the topic's article, among paragraphs of other articles."""
    rng = random.Random(seed)
    goal_results = []
    token_counts = []
    for topic in TOPICS[language]:
        name = topic.removeprefix("the ").split()[0]
        topic_article = max(
            articles, key=lambda article: sum(paragraph["context"].count(name) for paragraph in article)
        )
        groups = group_paragraphs(
            [article for article in rng.sample(articles, len(articles)) if article is not topic_article]
        )
        pages = [
            await build_page(number, [*groups[number], paragraph]) for number, paragraph in enumerate(topic_article)
        ]
        for template in BROAD_QUESTION_TEMPLATES[language]:
            matches = select_passages(
                template.format(topic), pages, max_tokens=MAX_CONTEXT_TOKENS, omit_weak_matches=True
            )
            token_counts.append(estimate_tokens(join_passages(matches)))
            sources = {match.document.address for match in matches}
            goal_results.append(token_counts[-1] >= BROAD_GOAL_TOKENS and len(sources) >= BROAD_GOAL_SOURCES)
    print(
        f"  breadth: {sum(goal_results)} of {len(goal_results)} broad questions; "
        f"mean {statistics.mean(token_counts):.0f} tokens"
    )
    return all(goal_results)


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("xquad", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    goal_results = []
    for path in sorted(arguments.xquad.glob("xquad.*.json")):
        language = path.suffixes[0].removeprefix(".")
        data = json.loads(path.read_bytes())["data"]
        articles = [article["paragraphs"] for article in data]
        print(language)
        goal_results.append(await measure_evidence_recall(articles, arguments.seed))
        if language in TOPICS:
            goal_results.append(await measure_breadth(articles, language, arguments.seed))
    return 0 if goal_results and all(goal_results) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
