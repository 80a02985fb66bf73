"""Formats the tool results of a task that a limit stopped, without a model call."""

from collections.abc import Sequence
from itertools import chain, zip_longest

from babyagi.agent import ToolResult
from babyagi.citations.markdown import escape_markdown
from babyagi.sources.manager import SourceManager
from babyagi.text import count_tokens, truncate_to_tokens

MAX_FINDINGS_TOKENS = 800
MAX_FINDING_TOKENS = 250


async def format_findings(source_manager: SourceManager, tool_results: Sequence[ToolResult]) -> tuple[str, list[str]]:
    """Return a Markdown list of the best passages and other outputs in `tool_results`, and those outputs alone."""
    passage_groups: list[list[tuple[str, int]]] = []
    outputs: list[str] = []
    for result in tool_results:
        if "excerpts" in result:
            passage_groups.append(result["excerpts"])
        elif not result["failed"] and "subtasks" not in result:
            outputs.append(truncate_to_tokens(result["text"], MAX_FINDING_TOKENS))
    lines = [f"- {escape_markdown(output)}" for output in dict.fromkeys(outputs)]
    token_count = 0
    # Each group is ranked, so interleaving takes the best passage of every call before the second best of any.
    for uri, index in dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*passage_groups)))):
        if token_count >= MAX_FINDINGS_TOKENS:
            break
        document = await source_manager.get_document(uri)
        if document and not document.image and index < len(document.passages):
            passage = document.passages[index]
            text = truncate_to_tokens(passage.text, MAX_FINDING_TOKENS)
            token_count += count_tokens(text)
            lines.append(f"- {escape_markdown(text)} ({uri}{f'#page={passage.page}' if passage.page else ''})")
    return "\n".join(lines), outputs
