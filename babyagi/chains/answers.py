"""Verification of an agent's answer while it streams: in a chat, an `Agent`, the assistant or a flow step."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from babyagi.agent import ToolLoop, Turn
from babyagi.chains.report import TextCallback, TextStream
from babyagi.citations import CitationVerifier
from babyagi.citations.references import UNVERIFIED_MARK
from babyagi.citations.sources import DocumentProvider
from babyagi.concurrency import cancel_tasks
from babyagi.models.gateway import PromptBuilder
from babyagi.reports import Claim, Reference
from babyagi.retrieval.labels import LABEL_PATTERN, get_label_registry
from babyagi.run import get_current_run

_PARTIAL_LABEL_PATTERN = re.compile(r"\[(?:S[\dS,; ]{0,60})?\Z")


@dataclass(frozen=True)
class VerifiedReply:
    """A model's `turn`, which cites labels, and the `text` for the user, which has numbered references."""

    turn: Turn
    text: str
    claims: list[Claim] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)


async def run_verified_step(
    agent: ToolLoop,
    build_prompt: PromptBuilder,
    documents: DocumentProvider | None,
    user_texts: Sequence[str],
    on_text: TextCallback | None = None,
    *,
    is_json: bool = False,
) -> VerifiedReply:
    """Run one step of `agent`, and verify the claims that its reply cites. Lines without a citation are unchanged.

    Args:
        agent: The tool loop.
        build_prompt: Builds the messages that precede the agent's turns.
        documents: Provides the documents that the reply may cite by URI.
        user_texts: The user's messages, whose numbers need no source.
        on_text: Receives the text for the user. Once the run has a source, that is line by line.
        is_json: Whether the answer is JSON, which has no place for marks. Its labels become URIs, unverified.
    """
    registry = await get_label_registry(get_current_run())
    if not registry.resolve_label("S1"):
        return await _run_step_without_sources(agent, build_prompt, "\n".join(user_texts), on_text)
    if is_json:
        turn = await agent.run_step(build_prompt)
        text = registry.expand_labels(turn.text)
        if on_text and not turn.calls:
            on_text(text)
        return VerifiedReply(turn, text)
    verifier = CitationVerifier(documents, agent.gateway, trusted_texts=user_texts, mode="conversation")
    turns: list[Turn] = []

    async def produce_text(on_draft_text: TextCallback) -> None:
        turns.append(await agent.run_step(build_prompt, on_draft_text if on_text else None))
        if not (on_text or turns[0].calls):
            on_draft_text(f"{turns[0].text}\n")

    text, emitted_length = "", 0

    def append_text(new_text: str) -> None:
        nonlocal text, emitted_length
        text += new_text
        if on_text and (chunk := text.rstrip()[emitted_length:]):
            emitted_length += len(chunk)
            on_text(chunk)

    stream = TextStream(produce_text)
    try:
        async for lines in stream.iter_line_batches():
            append_text(await verifier.verify_markdown("".join(f"{line}\n" for line in lines), len(text)))
    finally:
        await cancel_tasks(stream.producer_task)
    if footer := verifier.format_footer():
        append_text(footer if text.endswith("\n\n") else f"\n{footer}")
    return VerifiedReply(turns[0], text.rstrip(), verifier.get_claims(), verifier.get_references())


async def _run_step_without_sources(
    agent: ToolLoop, build_prompt: PromptBuilder, user_text: str, on_text: TextCallback | None
) -> VerifiedReply:
    """Stream the reply as it comes. No label exists yet, so one that the user did not write is marked."""
    pending_text = ""

    def mark_labels(text: str) -> str:
        return LABEL_PATTERN.sub(lambda match: match[0] if match[0] in user_text else UNVERIFIED_MARK, text)

    def forward_text(chunk: str) -> None:
        nonlocal pending_text
        text = pending_text + chunk
        partial_label = _PARTIAL_LABEL_PATTERN.search(text)
        pending_text = partial_label[0] if partial_label else ""
        if on_text and (complete_text := text.removesuffix(pending_text)):
            on_text(mark_labels(complete_text))

    turn = await agent.run_step(build_prompt, forward_text if on_text else None)
    if on_text and pending_text:
        on_text(pending_text)
    return VerifiedReply(turn, mark_labels(turn.text))
