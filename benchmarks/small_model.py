"""Compares the product on the embedded model with a retrieve-then-answer baseline, on XQuAD.

    python -m benchmarks.small_model XQUAD_DIRECTORY RESULTS.json [--next N] [--tuning]

Each question's outcome is printed and saved in RESULTS.json, from which a later invocation resumes.
docs/performance.md has the method.
"""

import argparse
import asyncio
import contextlib
import json
import os
import random
import re
import statistics
import string
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from langchain_core.embeddings import Embeddings
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore

from babyagi import BabyAGI, chat_model
from babyagi.models.local import embedded
from babyagi.models.minilm import MiniLM
from babyagi.settings import Settings
from babyagi.sources.parsers import parse

QUESTIONS_PER_KIND = 20
FILES_PER_QUESTION = 8
RETRIEVED_PASSAGE_COUNT = 4
SEED = 1
BASELINE_PROMPT = (
    "Answer the question from the context. Answer every part of it, briefly, in the words of the context. "
    "Then name the file of each passage that you used."
)


@dataclass
class Question:
    text: str
    answers: list[str]
    sources: list[str]  # The file that holds each answer.
    files: list[str]


def load_articles(directory: Path, is_tuning: bool) -> dict[str, list[dict]]:
    """Return the paragraphs by file name, for the even (tuning) or the odd (evaluation) articles."""
    articles = json.loads((directory / "xquad.en.json").read_text(encoding="utf-8"))["data"][0 if is_tuning else 1 :: 2]
    return {re.sub(r"\W+", "_", item["title"]).strip("_") + ".txt": item["paragraphs"] for item in articles}


def build_questions(articles: dict[str, list[dict]]) -> list[Question]:
    """Alternate single and two-part questions. None is used twice, and none contains its own answer."""
    rng = random.Random(SEED)
    unused_pairs = {}
    for name, paragraphs in articles.items():
        pairs = [(qa["question"].strip(), qa["answers"][0]["text"]) for item in paragraphs for qa in item["qas"]]
        unused_pairs[name] = [pair for pair in pairs if pair[0].endswith("?") and not contains_answer(*pair)]
        rng.shuffle(unused_pairs[name])
    questions = []
    for number in range(2 * QUESTIONS_PER_KIND):
        files = rng.sample(sorted(articles), FILES_PER_QUESTION)
        sources = [name for name in files if unused_pairs[name]][: 1 + number % 2]
        texts, answers = zip(*(unused_pairs[name].pop() for name in sources), strict=True)
        text = (
            texts[0] if len(texts) == 1 else f"{texts[0].rstrip('? ')}, and {lowercase_first_word(texts[1], articles)}"
        )
        questions.append(Question(text, list(answers), sources, sorted(files)))
    return questions


def lowercase_first_word(question: str, articles: dict[str, list[dict]]) -> str:
    """Lowercase the first word of `question` if it occurs in lower case in `articles`, so is not a proper noun."""
    first_word = re.match(r"\w*", question)[0].lower()
    is_common_word = any(
        re.search(rf"\b{first_word}\b", item["context"]) for article in articles.values() for item in article
    )
    return question[0].lower() + question[1:] if is_common_word else question


def contains_answer(text: str, answer: str) -> bool:
    """Match whole words after SQuAD normalization, which removes case, punctuation and articles."""

    def normalize_text(text: str) -> str:
        stripped_text = text.lower().translate(str.maketrans("", "", string.punctuation + "“”‘’"))
        return f" {' '.join(word for word in stripped_text.split() if word not in ('a', 'an', 'the'))} "

    return normalize_text(answer) in normalize_text(text)


def answer_with_product(question: str) -> str:
    return BabyAGI(f"local:{embedded.DEFAULT_MODEL}", files=["articles"], max_searches=0).run(question).report


class LocalEmbeddings(Embeddings):
    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return asyncio.run(MiniLM().embed(texts))

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


def answer_with_baseline(question: str) -> str:
    """Answer with a standard LangChain retrieval chain, using the product's model, embedder and passages."""

    def format_context(documents: list) -> str:
        return "\n\n".join(f"File: {item.metadata['file']}\n{item.page_content}" for item in documents)

    store = InMemoryVectorStore(LocalEmbeddings())
    for path in sorted(Path("articles").iterdir()):
        passages = asyncio.run(parse(f"file:{path.name}", path.read_bytes(), "text/plain")).passages
        store.add_texts([item.text for item in passages], [{"file": path.name} for _ in passages])
    llm = chat_model(f"local:{embedded.DEFAULT_MODEL}").bind(temperature=0, extra_body={"max_tokens": 400})
    prompt = ChatPromptTemplate([("system", BASELINE_PROMPT), ("human", "{context}\n\nQuestion: {question}")])
    inputs = {
        "context": store.as_retriever(search_kwargs={"k": RETRIEVED_PASSAGE_COUNT}) | format_context,
        "question": RunnablePassthrough(),
    }
    return (inputs | prompt | llm | StrOutputParser()).invoke(question)


SYSTEMS = {"product": answer_with_product, "plain": answer_with_baseline}


def evaluate_question(question: Question, articles: dict[str, list[dict]]) -> dict:
    """Run each system in a new directory, so that no index or memory carries over between questions."""
    outcome = asdict(question)
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        Path("articles").mkdir()
        for name in question.files:
            Path("articles", name).write_text("\n\n".join(item["context"] for item in articles[name]), encoding="utf-8")
        for system, answer in SYSTEMS.items():
            start_time = time.perf_counter()
            outcome[system] = {"text": answer(question.text), "seconds": round(time.perf_counter() - start_time, 1)}
    return outcome


def score_outcome(outcome: dict, system: str) -> tuple[bool, bool]:
    """Return whether every gold answer is present, and whether exactly the gold files are cited."""
    answer = citation_text = outcome[system]["text"]
    if system == "product":  # Exclude headings, notes and quoted sources, which could contain the answer.
        citation_text = " ".join(re.findall(r"^- \[\d+\].*", answer, re.MULTILINE))
        answer = re.sub(r"(?m)^#.*|\[\d+\]|\[(?:not |unverified)[^\]]*\]", "", answer.split("\n## Notes")[0])
    cited_files = {name for name in outcome["files"] if name in citation_text.replace("\\", "")}
    return all(contains_answer(answer, gold) for gold in outcome["answers"]), cited_files == set(outcome["sources"])


def print_outcome(number: int, outcome: dict) -> None:
    print(f"{number}. {outcome['text']}")
    for system in SYSTEMS:
        answer, citations = ("right" if is_correct else "WRONG" for is_correct in score_outcome(outcome, system))
        print(f"    {system}: answer {answer}, citations {citations}, {outcome[system]['seconds']:.0f} s", flush=True)


def print_table(outcomes: list[dict]) -> None:
    print("| Questions | Answered by | Answers right | Citations right | Median seconds |\n|---|---|---|---|---|")
    for kind, answer_count in (("Single", 1), ("Joined", 2)):
        group = [outcome for outcome in outcomes if len(outcome["answers"]) == answer_count]
        for system in SYSTEMS if group else ():
            correct_answer_count, correct_citation_count = map(
                sum, zip(*(score_outcome(outcome, system) for outcome in group), strict=True)
            )
            seconds = statistics.median(outcome[system]["seconds"] for outcome in group)
            print(
                f"| {kind} | {system} | {correct_answer_count}/{len(group)} | "
                f"{correct_citation_count}/{len(group)} | {seconds:.0f} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("xquad", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--next", type=int, help="stop after this many further questions")
    parser.add_argument("--tuning", action="store_true", help="ask about the articles that are not scored")
    options = parser.parse_args()
    articles = load_articles(options.xquad, options.tuning)
    results = options.results.absolute()
    questions = build_questions(articles)
    outcomes = json.loads(results.read_text(encoding="utf-8")) if results.exists() else []
    if [outcome["text"] for outcome in outcomes] != [question.text for question in questions[: len(outcomes)]]:
        sys.exit(f"{results} holds the results of other questions.")
    for name in Settings.model_fields:
        for variable in Settings.get_field_metadata(name)["variables"]:
            os.environ.pop(variable, None)
    if pending_questions := questions[len(outcomes) :][: options.next]:
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):  # Away from any .env.
            chat_model(f"local:{embedded.DEFAULT_MODEL}")  # Downloading and loading are not timed.
            LocalEmbeddings().embed_query("Hello")
    for question in pending_questions:
        outcomes.append(evaluate_question(question, articles))
        (temporary_path := results.with_suffix(".partial")).write_text(json.dumps(outcomes, indent=1), encoding="utf-8")
        temporary_path.replace(results)
        print_outcome(len(outcomes), outcomes[-1])
    print_table(outcomes)


if __name__ == "__main__":
    main()
