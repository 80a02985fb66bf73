"""Executes a task with a small model. Code calls the tools, and the model only answers from the retrieved text."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from babyagi.agent import ToolLoop, ToolResult
from babyagi.chains.execution_input import ExecutionInput, build_initial_calls, require_sources
from babyagi.chains.prompt_builder import DataSection, build_prompt
from babyagi.chains.small_model.few_shot import FewShotExamples, request_items
from babyagi.chains.small_model.grounding import (
    is_answer_grounded,
    remove_duplicate_sentences,
    replace_ungrounded_sentences,
    replace_ungrounded_superlatives,
)
from babyagi.chains.small_model.heuristics import (
    EQUIVALENCE_THRESHOLD,
    NOT_FOUND_MESSAGE,
    compute_term_overlap,
    find_new_words,
    has_plural_back_reference,
    is_explanation_request,
    is_question,
    is_writing_request,
)
from babyagi.citations import extract_cited_uris
from babyagi.documents import Document, Passage
from babyagi.events import Json
from babyagi.models.gateway import Request
from babyagi.retrieval.labels import escape_labels, get_label_registry
from babyagi.run import get_current_run
from babyagi.text import collapse_whitespace, truncate_to_tokens

ANSWER_PROMPT = "Answer the question from the text, in one full sentence. Use the exact words of the text."
EXPLAIN_PROMPT = "Answer the question from the text, in at most three sentences. Use only its facts, names and figures."
LIST_ITEMS_PROMPT = "Name each thing that the sentence lists."
LIST_ITEMS_EXAMPLES: FewShotExamples = {
    "The best budget phones are the Lumo 4a and the Orbit Mini.": ["Lumo 4a", "Orbit Mini"]
}
READ_PROMPT = "Do what is asked for this text only. Be brief, and add nothing of your own."
BREVITY_INSTRUCTION = "Go through it from its first line to its last, in a short list."
WRITE_PROMPT = "You are a concise writer. Be concrete, and write at most 120 words."

MAX_QUESTION_SOURCE_TOKENS = 700  # About two passages. More context lowers the model's accuracy.
MAX_RETRIEVAL_COUNT = 2
MAX_QUERY_CONTEXT_WORDS = 12


async def run_task(agent: ToolLoop, execution_input: ExecutionInput) -> str:
    executor = _SmallModelExecutor(agent, execution_input)
    task = execution_input.task
    if task.read:
        return await executor.read_document()
    is_section = is_writing_request(executor.objective) and not task.name.endswith("?")
    if is_section or is_writing_request(task.name) or (execution_input.dependencies and not task.search):
        return await executor.write_text()
    return await executor.research_question()


class _SmallModelExecutor:
    def __init__(self, agent: ToolLoop, execution_input: ExecutionInput) -> None:
        self.agent = agent
        self.task = execution_input.task
        self.guidance = execution_input.goal.guidance
        self.objective = execution_input.goal.question or execution_input.goal.objective
        self.dependencies = [
            task for task in execution_input.dependencies if task.result not in ("", NOT_FOUND_MESSAGE)
        ]
        self.dependency_text = "\n".join(task.result for task in self.dependencies)
        self.topic = " ".join(task.name for task in execution_input.dependencies)
        self.images: list[Json] = []  # From the latest retrieval.

    async def read_document(self) -> str:
        """Process the part that `task.read` names or, if it names no part, every part in order."""
        calls = build_initial_calls(self.task, self.agent.tools)
        notes = []
        is_whole_document = calls and "part" not in calls[0]["args"]
        while True:
            notes.append(
                await self._generate_text(
                    READ_PROMPT, await self._retrieve_text(calls), f"{self.objective}\n{BREVITY_INSTRUCTION}"
                )
            )
            if not (is_whole_document and (next_part := self.agent.results[-1].get("next_part"))):
                return "\n\n".join(notes)
            calls = [{"name": "read_page", "args": {"url": self.task.read, "part": next_part}}]

    async def write_text(self) -> str:
        name = self.task.name
        text = await self._retrieve_text(build_initial_calls(self.task, self.agent.tools))
        section = f'Write only the section "{name}".' if is_writing_request(self.objective) else name
        request = self.objective if name == collapse_whitespace(self.objective) else f"{self.objective}\n{section}"
        generated_text = await self._generate_text(WRITE_PROMPT, f"{text}\n\n{self.dependency_text}", request)
        return re.sub(rf"(?i)^[#*\s]*{re.escape(name)}\**(?::\**|\n)\s*(?=\S)", "", generated_text)

    async def research_question(self) -> str:
        question = self.task.name
        query = self.task.search or self.task.name
        if (
            self.dependency_text
            and has_plural_back_reference(question)
            and len(items := await self._extract_items()) > 1
        ):
            return "\n\n".join([f"### {item}\n\n{await self._research_item(item)}" for item in items])
        context_words = find_new_words(self.dependency_text, f"{query} {self.topic}")
        query_words = (
            [word for word in context_words if not word.islower()] or context_words or find_new_words(self.topic, query)
        )
        query = " ".join([query, *query_words[:MAX_QUERY_CONTEXT_WORDS]])
        if not is_question(self.objective) or is_explanation_request(question):
            return await self._answer_question(EXPLAIN_PROMPT, question, query, self.dependency_text)
        self.agent.tool_context.max_result_tokens = min(
            self.agent.tool_context.max_result_tokens, MAX_QUESTION_SOURCE_TOKENS
        )
        return await self._answer_question(ANSWER_PROMPT, question, query, self.dependency_text)

    async def _extract_items(self) -> list[str]:
        items = await request_items(
            self.agent.gateway,
            "execute",
            LIST_ITEMS_PROMPT,
            LIST_ITEMS_EXAMPLES,
            truncate_to_tokens(self.dependency_text, MAX_QUESTION_SOURCE_TOKENS),
        )
        return [item for item in items if compute_term_overlap(item, self.dependency_text) >= EQUIVALENCE_THRESHOLD]

    async def _research_item(self, item: str) -> str:
        """Answer for one `item` only. Given several at once, the model mixes up their figures."""
        self.agent.tool_context.artifacts.clear()  # Passages shown for another item may be relevant again.
        query = " ".join([item, *find_new_words(f"{self.topic} {self.task.search}", item)[:MAX_QUERY_CONTEXT_WORDS]])
        return await self._answer_question(
            EXPLAIN_PROMPT, f"{self.task.name} Answer only for {item}.", query, subject=item
        )

    async def _answer_question(
        self, instruction: str, question: str, query: str, dependency_text: str = "", subject: str = ""
    ) -> str:
        """Return a grounded answer or NOT_FOUND_MESSAGE. A repeated tool call returns the next best passages."""
        if not (calls := self._build_search_calls(query)):
            return await self._generate_text(WRITE_PROMPT, dependency_text, question)
        for _ in range(MAX_RETRIEVAL_COUNT):
            if not (source_text := await self._retrieve_text(calls, subject)):
                break
            answer = await self._generate_text(
                instruction, text := f"{source_text}\n\n{dependency_text}", f"Question: {question}"
            )
            if self.images:
                return answer
            if is_answer_grounded(answer, question, text):
                return replace_ungrounded_superlatives(
                    replace_ungrounded_sentences(answer, question, text) if instruction == ANSWER_PROMPT else answer,
                    text,
                )
        return NOT_FOUND_MESSAGE

    def _build_search_calls(self, query: str) -> list[Json]:
        """Return calls that query the URLs in the objective or, if it has none, the default search tool."""
        if (page_urls := extract_cited_uris(self.objective)) and "read_page" in self.agent.tools:
            return [{"name": "read_page", "args": {"url": page_url, "question": query}} for page_url in page_urls]
        return build_initial_calls(replace(self.task, search=query), self.agent.tools)

    async def _retrieve_text(self, calls: list[Json], subject: str = "") -> str:
        """Execute `calls` and return the source text, preferring sources with `subject` in the title, then the body."""
        results = await self.agent.execute_calls(calls)
        require_sources(self.agent.results)
        documents = await _get_shown_documents(results)
        if documents and documents[0].image and not any("images" in result for result in results):
            results = await self.agent.execute_calls([{"name": "read_page", "args": {"url": documents[0].address}}])
        self.images = [image for result in results for image in result.get("images", ())]

        def matches_subject(text: str) -> bool:
            return compute_term_overlap(subject, text) >= EQUIVALENCE_THRESHOLD

        # URIs and labels are omitted, since the model miscopies them.
        sources = [(document.title, _format_document(document)) for document in documents]
        return "\n\n".join(
            [text for title, text in sources if matches_subject(title)]
            or [text for _, text in sources if matches_subject(text)]
            or [text for _, text in sources]
        )

    async def _generate_text(self, instruction: str, text: str, request: str) -> str:
        messages = build_prompt(
            instruction, DataSection("text", text.strip()), *self.guidance, request, images=self.images
        )
        return remove_duplicate_sentences((await self.agent.gateway.request_reply(Request("execute", messages))).text)


async def _get_shown_documents(results: Sequence[ToolResult]) -> list[Document]:
    """Return the documents that `results` quote, best first, each with only the passages shown."""
    registry = await get_label_registry(get_current_run())
    documents: dict[str, Document] = {}
    for result in results:
        sources = [source for label in result.get("excerpt_labels", ()) if (source := registry.resolve_label(label))]
        if result.get("excerpts") and not sources:  # A result of journal format 1 has only its text.
            documents[result["text"]] = Document("", [Passage(result["text"])])
        for source in sources:
            document = documents.setdefault(source.document.address, replace(source.document, passages=[]))
            document.passages.extend(source.document.passages)
    return list(documents.values())


def _format_document(document: Document) -> str:
    lines = [" | ".join(filter(None, [document.title, document.date[:10]]))]
    for heading, passages in groupby(document.passages, lambda passage: passage.heading):
        lines += [f"[{heading}]"] if heading not in ("", document.title) else []
        lines += [passage.text for passage in passages]
    return escape_labels("\n".join(filter(None, lines)))
