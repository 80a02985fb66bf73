"""Converts a report's Markdown to HTML with raw HTML escaped and no external resources."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import PurePath

from markdown_it import MarkdownIt
from markdown_it.token import Token

from babyagi.export.html.evidence import get_evidence_id, render_card
from babyagi.export.tokens import get_image_name, parse_report
from babyagi.reports import Reference, Report

_IMAGE_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp", ".svg": "svg+xml"}


def build_data_uri(name: str, content: bytes) -> str:
    """Return `content` as a data URI, or "" if `name` has no image suffix."""
    mime_subtype = _IMAGE_TYPES.get(PurePath(name).suffix.lower())
    return f"data:image/{mime_subtype};base64,{base64.b64encode(content).decode()}" if mime_subtype else ""


def render_body(report: Report, *, link_to_evidence: bool = False) -> str:
    """Render `report.body`, embedding only the images in `report.images`.

    A mark [n] becomes `a.cite`, with its claim's index in `data-claim` and a hidden card of its evidence. It links to
    the element `ref-n`, or with `link_to_evidence` to the element that `get_evidence_id` names.
    """

    def render_inline_token(token: Token) -> str | None:
        match token.type:
            case "citation":
                reference, index = token.meta["reference"], token.meta["claim_index"]
                is_linked = link_to_evidence and index is not None
                target = get_evidence_id(index, reference) if is_linked else f"ref-{reference.number}"
                attributes = f'href="#{target}"' + ("" if index is None else f' data-claim="{index}"')
                card = render_card(reference, token.meta["claim"])
                return f'<a class="cite" {attributes}>[{reference.number}]{card}</a>'
            case "warning":
                return f"<mark>{escape(token.content)}</mark>"
            case "image":
                name, label = get_image_name(token), escape(token.content)
                uri = build_data_uri(name, report.images[name]) if name in report.images else ""
                return f'<img src="{uri}" alt="{label}">' if uri else label
        return None

    tokens, parser = parse_report(report), MarkdownIt("js-default")
    for token in (child for block in tokens for child in block.children or []):
        if (fragment := render_inline_token(token)) is not None:
            token.type, token.content = "html_inline", fragment
    html: str = parser.renderer.render(tokens, parser.options, {})
    return html.replace("<table>", '<div class="wide"><table>').replace("</table>", "</table></div>")


def render_markdown(markdown: str) -> str:
    return render_body(Report("", markdown))


def render_result(result: str, sources: Sequence[str]) -> str:
    """Render a task's `result`, replacing each cited URL with its 1-based index in `sources`."""
    for number, uri in enumerate(sources, 1):
        result = result.replace(f" ({uri})", f" [{number}]")
    return render_body(Report("", result, [Reference(number, uri) for number, uri in enumerate(sources, 1)]))
