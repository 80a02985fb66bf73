"""Verification of a document that someone else wrote, against its links and the given files."""

import asyncio
import re
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from babyagi import events
from babyagi.agent.resources import open_run_resources
from babyagi.api import runs
from babyagi.api.reports import load_report
from babyagi.citations import CitationVerifier, extract_cited_uris
from babyagi.citations.markdown import escape_markdown, unwrap_paragraphs
from babyagi.citations.summary import remove_verification_text
from babyagi.concurrency import run_blocking, run_in_thread
from babyagi.documents import FILE_SCHEME, Document, join_passages
from babyagi.errors import SettingsError, ToolError
from babyagi.events import Json
from babyagi.export import files
from babyagi.models.registry import create_gateway
from babyagi.reports import Report
from babyagi.run import Run
from babyagi.settings import Settings
from babyagi.sources import parsers
from babyagi.sources.manager import SourceManager
from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.sources.protected import is_protected

VERIFICATION_RUN_KIND = "verification"
MAX_DOCUMENT_BYTES = 50_000_000
MAX_DOCUMENT_CHARS = 500_000
MAX_LINK_COUNT = 200
_INLINE_DOCUMENT_NAME = "text.md"
_MARKDOWN_SUFFIXES = (".md", ".markdown", ".txt")


def verify_document(path: str | Path, **settings: Any) -> Report:
    """Verify each factual sentence of the document at `path` against the source that it cites, or the closest one.

    Args:
        path: A file of any format that `files` accepts.
        **settings: Settings fields, such as `files`, `budget` and `output`.

    Returns:
        The document's text with marks, and its `claims` and `references`.

    Raises:
        SettingsError: The document is unreadable, or it has no links and `files` is empty.
    """
    return run_blocking(averify_document(path, **settings))


async def averify_document(path: str | Path, **settings: Any) -> Report:
    return await start_verification(Path(path), Settings.load(**settings), runs.RunHooks())


async def start_verification(path: Path, settings: Settings, hooks: runs.RunHooks) -> Report:
    spec = {"path": str(path.expanduser().absolute())}
    title = f"Verification of {path.name}"
    return await runs.start_run(settings, VERIFICATION_RUN_KIND, title, spec, execute_verification, hooks)


async def execute_verification(run: Run, settings: Settings, spec: Json) -> Report:
    """Verify the file at `spec["path"]`, or the Markdown in `spec["text"]`."""
    if settings.output:
        files.validate_output_path(settings.output)
    path = Path(spec.get("path", _INLINE_DOCUMENT_NAME))
    data = spec["text"].encode() if "text" in spec else await run_in_thread(_read_file, path, settings)
    document, markdown = await _parse_document(path, data)
    urls = [uri.partition("#")[0] for uri in [*extract_cited_uris(markdown), *document.links] if "://" in uri]
    urls = list(dict.fromkeys(urls))
    if not (urls or settings.files):
        raise SettingsError(f"{path} has no links to verify against: pass its sources with --files.")
    run.mark_private()
    gateway = await create_gateway(settings)
    async with open_run_resources(settings, gateway, include_groups=False) as resources:
        source_manager = resources.source_manager
        uris, notes = await _read_sources(source_manager, urls, document)
        verifier = CitationVerifier(source_manager, gateway, attribution_uris=uris, mode="audit")
        text = f"{(await verifier.verify_markdown(markdown)).rstrip()}\n"
    notes += [f"Not read in the document: {gap}" for gap in document.gaps]
    text += "\n## Notes\n\n" + "".join(f"- {escape_markdown(note)}.\n" for note in notes) if notes else ""
    event = events.ReportWritten(
        f"{text}\n{verifier.format_footer(expects_citations=True)}",
        f"{text}\n{verifier.format_summary(expects_citations=True)}",
        list(map(asdict, verifier.get_references())),
        "",
        claims=list(map(asdict, verifier.get_claims())),
    )
    if limit_error := verifier.limit_error:
        run.set_final_status("partial", str(limit_error))
        event.stop_reason = limit_error.limit
    event.status, event.stop_text = run.state.final_status
    event.spend = run.budget.settled_spend._asdict()
    run.emit_event(events.TextChunk(event.markdown))
    run.emit_event(event)
    record = await run.call_journal(run.journal.find_run, run.id)  # Also waits for queued events to be written.
    report = await run_in_thread(load_report, run.journal, record)
    if settings.output:
        saved_file = await run_in_thread(files.save_report, report, settings.output)
        for notice in saved_file.notices:
            run.emit_event(events.Notice(notice))
        run.emit_event(events.FileSaved(str(saved_file.path), saved_file.digest))
    return report


def _read_file(path: Path, settings: Settings) -> bytes:
    if is_protected(path, settings.home):
        raise SettingsError(f"{path} is a protected file, which is never read.")
    if not path.is_file():
        raise SettingsError(f"There is no file {path} to verify.")
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise SettingsError(f"{path} is larger than {MAX_DOCUMENT_BYTES:,} bytes: verify it in parts.")
    try:
        return path.read_bytes()
    except OSError as error:
        raise SettingsError(f"{path}: {error}") from None


async def _parse_document(path: Path, data: bytes) -> tuple[Document, str]:
    """Return the document that `data` holds, and its text as Markdown with one paragraph a line."""
    from w3lib.encoding import html_to_unicode

    try:
        document = await parsers.parse(f"{FILE_SCHEME}{path.name}", data)
    except UnreadableContentError as error:
        raise SettingsError(f"{path}: {error}") from None
    if document.image:
        raise SettingsError(f"{path} is an image, which has no text to verify.")
    is_markdown = path.suffix.lower() in _MARKDOWN_SUFFIXES  # Its links are kept where they stand.
    text = html_to_unicode("", data)[1] if is_markdown else join_passages(document.passages)
    if len(text) > MAX_DOCUMENT_CHARS:
        raise SettingsError(f"{path} has more than {MAX_DOCUMENT_CHARS:,} characters: verify it in parts.")
    return document, await run_in_thread(
        unwrap_paragraphs if is_markdown else _format_tables, remove_verification_text(text)
    )


def _format_tables(text: str) -> str:
    """Convert the rows of a parsed document, whose cells are separated by " | ", to Markdown tables."""
    blocks = []
    for is_table, group in groupby(text.splitlines(), lambda line: " | " in line):
        lines = list(group)
        if is_table and len(lines) > 1:
            delimiter_row = "|" + " --- |" * len(re.findall(r"\||$", lines[0]))
            blocks.append("\n".join([f"| {lines[0]} |", delimiter_row, *(f"| {line} |" for line in lines[1:])]))
        else:
            blocks += filter(str.strip, lines)
    return "\n\n".join(blocks)


async def _read_sources(
    source_manager: SourceManager, urls: list[str], document: Document
) -> tuple[list[str], list[str]]:
    """Read `urls` and the input files. Return the URIs that can support `document`, and a note for each other one."""
    notes = [f"Only the first {MAX_LINK_COUNT} of {len(urls)} links were read"] if len(urls) > MAX_LINK_COUNT else []
    urls = urls[:MAX_LINK_COUNT]
    source_manager.add_user_text("\n".join(urls))
    failures: dict[str, str] = {}

    async def read_source(uri: str) -> str:
        try:
            source = await source_manager.read_document(uri)
        except ToolError as error:
            failures[uri] = str(error).rstrip(".")
            return ""
        return "" if source.passages == document.passages else uri  # A document is no evidence for itself.

    uris = [*source_manager.file_uris, *urls]
    readable_uris = list(filter(None, await asyncio.gather(*map(read_source, uris))))
    return readable_uris, notes + [f"Could not be read: {uri} ({failures[uri]})" for uri in uris if uri in failures]
