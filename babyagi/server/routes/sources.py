"""The route that shows a citation's evidence within its source."""

import asyncio
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from babyagi.api.cited_sources import load_document, load_pdf
from babyagi.concurrency import run_in_thread
from babyagi.documents import Document
from babyagi.errors import ToolError
from babyagi.export.html.body import build_data_uri
from babyagi.server.routes.dependencies import RunDependency, ServiceDependency
from babyagi.service.requests import StrictRequestModel
from babyagi.sources.pages import convert_parser_errors

CONTEXT_PASSAGE_COUNT = 25
MAX_SPAN_COUNT = 8
router = APIRouter(prefix="/runs/{run_id}", tags=["results"])


class SourceRequest(StrictRequestModel):
    """The fields are those of a claim's `evidence`."""

    address: Annotated[str, Field(min_length=1, max_length=10_000)]
    page: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    passage: str = ""
    spans: list[str] = Field(default_factory=list, max_length=MAX_SPAN_COUNT, description="To locate on the page.")


class PdfPage(BaseModel):
    number: int
    last_number: int = Field(description="The last page that has text.")
    image: str = Field(description="A PNG data URI.")
    boxes: list[list[float]] = Field(description="Left, top, right and bottom of each marked line, from 0 to 1.")


class SourceView(BaseModel):
    passages: list[str] = Field(description="The stored text around `passage`, in document order.")
    cited_index: int | None = Field(description="The index of `passage` in `passages`, if the source has it.")
    pdf_page: PdfPage | None = None
    pdf_error: str = Field(default="", description="Why the page of a PDF is not shown.")


@router.post("/source-views")
async def view_source(run: RunDependency, request: SourceRequest, service: ServiceDependency) -> SourceView:
    """Returns part of a source that the run read. It changes nothing; POST keeps private text out of the URL."""
    document = await run_in_thread(load_document, service.reader, run.id, request.address, request.passage)
    view = _select_context(document, request)
    if document.pdf_digest and request.page:
        try:
            data = await load_pdf(service.reader, service.settings, run, document)
            view.pdf_page = await _render_pdf_page(document, data, request.page, request.spans)
        except ToolError as error:
            view.pdf_error = f"The page cannot be shown: {error}."
    return view


def _select_context(document: Document, request: SourceRequest) -> SourceView:
    texts = [passage.text for passage in document.passages if request.page in (None, passage.page)]
    index = next((index for index, text in enumerate(texts) if request.passage and request.passage in text), None)
    start = max(0, (index or 0) - CONTEXT_PASSAGE_COUNT)
    return SourceView(
        passages=texts[start : start + 2 * CONTEXT_PASSAGE_COUNT + 1],
        cited_index=None if index is None else index - start,
    )


async def _render_pdf_page(document: Document, data: bytes, page_number: int, spans: list[str]) -> PdfPage:
    from babyagi.sources.parsers.pdf import find_text_boxes, render_page

    with convert_parser_errors():
        image, span_boxes = await asyncio.gather(
            render_page(data, page_number),
            asyncio.gather(*(find_text_boxes(data, page_number, span) for span in spans if span.strip())),
        )
    return PdfPage(
        number=page_number,
        last_number=max([page_number, *(passage.page or 0 for passage in document.passages)]),
        image=build_data_uri("page.png", image),
        boxes=[list(box) for boxes in span_boxes for box in boxes],
    )
