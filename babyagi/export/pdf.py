"""Writes a report as PDF with Typst. The template reads the report as JSON, so text is never parsed as markup."""

import json
import re
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typst

from babyagi.errors import ExportError
from babyagi.export.blocks import Block, Code, FigureBlock, ItemList, Paragraph, Quote, Rule, TableBlock, walk_blocks
from babyagi.export.fonts import FONT_ADVICE, check_font_coverage, describe_missing_characters, find_missing_characters
from babyagi.export.formats import ExportedFile
from babyagi.export.labels import is_right_to_left
from babyagi.export.layout import ReportLayout, create_layout
from babyagi.reports import Report

MISSING_TEXT_MARK = "[no font]"
MAX_URL_CHARS = 8000  # Typst refuses a longer link.
_EMOJI_REPLACEMENTS = {"✅": "✓", "❌": "✗", "⭐": "★"}  # Common in tables. Typst's own fonts have the replacements.
_TEXT_FONTS = (
    *("Noto Sans", "Helvetica Neue", "Segoe UI", "Liberation Sans", "DejaVu Sans", "Libertinus Serif"),
    *("Noto Sans Arabic", "Noto Sans Hebrew", "Noto Sans Devanagari", "Noto Sans Thai"),
)
# Han characters have different glyphs in each language.
_CJK_FONTS = {
    "ja": ("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic"),
    "ko": ("Noto Sans CJK KR", "Apple SD Gothic Neo", "Malgun Gothic"),
    "zh": ("Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei"),
}


def check_fonts(text: str) -> None:
    """Raise ExportError if the installed fonts could not draw a report in the script of `text`."""
    check_font_coverage(text, find_missing_characters(text, typst.Fonts()))


def write_report(report: Report) -> ExportedFile:
    layout, fonts = create_layout(report), typst.Fonts()
    font_names = [*_TEXT_FONTS, *(name for language in layout.languages for name in _CJK_FONTS.get(language, ()))]
    installed_names = set(fonts.families())
    document = {
        "fonts": [name for name in font_names if name in installed_names],
        "title": _serialize_block(layout.title, layout),
        "title_text": layout.title.text,
        "landscape": layout.is_landscape,
        "status": layout.status_line,
        "blocks": [_serialize_block(block, layout) for block in layout.blocks],
        "sources": [[number, _serialize_block(source, layout)] for number, source in layout.sources.items()],
    }
    data, font_note = json.dumps(document, ensure_ascii=False), ""
    missing_characters = find_missing_characters(data, fonts)
    for emoji in missing_characters & _EMOJI_REPLACEMENTS.keys():
        data = data.replace(emoji, _EMOJI_REPLACEMENTS[emoji])
    if missing_characters := missing_characters - _EMOJI_REPLACEMENTS.keys():
        check_font_coverage(layout.title.text + report.body, missing_characters)
        data = re.sub(f"[{''.join(missing_characters)}]+", MISSING_TEXT_MARK, data)
        font_note = f"{describe_missing_characters(missing_characters)}, so the PDF shows {MISSING_TEXT_MARK} for it."
    with TemporaryDirectory() as directory:  # Typst can read no file outside its root.
        root = Path(directory)
        (root / "report.typ").write_bytes(files("babyagi.export").joinpath("report.typ").read_bytes())
        (root / "report.json").write_text(data, encoding="utf-8")
        for index, image in enumerate(layout.images.values()):
            (root / f"{index}.png").write_bytes(image.png)
        try:
            pdf = typst.compile(root / "report.typ", root=root, font_paths=fonts, sys_inputs={"note": font_note})
        except typst.TypstError as error:
            raise ExportError(f"Typst could not write the PDF: {error.message}.") from error
    return ExportedFile(pdf, layout.warnings + ([f"{font_note} {FONT_ADVICE}"] if font_note else []))


def _serialize_block(block: Block, layout: ReportLayout) -> dict[str, Any]:
    def serialize_blocks(blocks: list[Block] | list[Paragraph]) -> list[dict[str, Any]]:
        return [_serialize_block(child, layout) for child in blocks]

    match block:
        case Paragraph():
            spans = [
                [span.text, span.styles, span.url if len(span.url) <= MAX_URL_CHARS else "", span.reference_number]
                for span in block.spans
            ]
            return {"kind": "paragraph", "spans": spans, "level": block.heading_level, "rtl": block.is_rtl}
        case ItemList():
            items = [serialize_blocks(item) for item in block.items]
            return {"kind": "list", "items": items, "start": block.start, "rtl": _is_container_rtl(block)}
        case Quote():
            return {"kind": "quote", "blocks": serialize_blocks(block.blocks), "rtl": _is_container_rtl(block)}
        case Code():
            return {"kind": "code", "text": block.text, "rtl": False}
        case FigureBlock():
            return {
                "kind": "figure",
                "path": f"{list(layout.images).index(block.name)}.png",
                "width": layout.images[block.name].width_points,
                "caption": block.caption,
                "rtl": is_right_to_left(block.caption),
            }
        case Rule():
            return {"kind": "rule", "rtl": False}
        case TableBlock():
            return {
                "kind": "table",
                "rows": [serialize_blocks(row) for row in block.rows],
                "alignments": block.alignments,
                "widths": block.width_fractions or [1] * len(block.alignments),
                "rtl": block.is_rtl,
            }


def _is_container_rtl(container: Block) -> bool:
    return is_right_to_left("".join(each.text for each in walk_blocks([container]) if isinstance(each, Paragraph)))
