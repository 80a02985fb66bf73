"""A report as typed blocks and spans: the input of the Word, PDF, Excel and CSV writers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from babyagi.export.labels import get_web_url, is_right_to_left
from babyagi.export.tokens import get_image_name, parse_report
from babyagi.reports import Claim, Report

_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}


@dataclass(frozen=True)
class Span:
    text: str  # "\n" is a line break.
    styles: tuple[str, ...] = ()  # Of "bold", "italic", "strike", "code" and "warning".
    url: str = ""
    reference_number: int | None = None  # Set if the span is a citation mark.
    claim: Claim | None = None


@dataclass(frozen=True)
class Paragraph:
    spans: list[Span]
    heading_level: int = 0

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)

    @property
    def is_rtl(self) -> bool:
        return is_right_to_left(self.text)


@dataclass(frozen=True)
class ItemList:
    items: list[list[Block]]
    start: int | None  # None for bullets.


@dataclass(frozen=True)
class Quote:
    blocks: list[Block]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class FigureBlock:
    name: str  # A key of `Report.images`.
    caption: str


@dataclass(frozen=True)
class Rule:
    pass


@dataclass(frozen=True)
class TableBlock:
    rows: list[list[Paragraph]]  # The first row is the header.
    alignments: list[str]  # Per column: "left", "center", "right" or "".
    width_fractions: list[float] = field(default_factory=list)  # Set by `layout`.
    is_landscape: bool = False

    @property
    def is_rtl(self) -> bool:
        return is_right_to_left(" ".join(cell.text for cell in self.rows[0]))


type Block = Paragraph | ItemList | Quote | Code | FigureBlock | Rule | TableBlock


def parse_blocks(report: Report) -> list[Block]:
    """Return the blocks of `report.body`, followed by a figure for each image that it does not embed."""
    blocks = _convert_nodes(SyntaxTreeNode(parse_report(report)).children, report)
    embedded_names = {block.name for block in walk_blocks(blocks) if isinstance(block, FigureBlock)}
    return [*blocks, *(FigureBlock(name, name) for name in report.images if name not in embedded_names)]


def walk_blocks(blocks: Sequence[Block]) -> Iterator[Block]:
    """Yield `blocks` and the blocks in their lists and quotes, in document order."""
    for block in blocks:
        yield block
        if isinstance(block, ItemList):
            for item in block.items:
                yield from walk_blocks(item)
        elif isinstance(block, Quote):
            yield from walk_blocks(block.blocks)


def _convert_nodes(nodes: Sequence[SyntaxTreeNode], report: Report) -> list[Block]:
    blocks: list[Block] = []
    for node in nodes:
        match node.type:
            case "heading":
                blocks.append(Paragraph(_convert_inline(_get_inline_tokens(node)), int(node.tag[1])))
            case "paragraph":
                blocks += _split_at_images(_get_inline_tokens(node), report)
            case "bullet_list" | "ordered_list":
                start = int(node.attrs.get("start", 1)) if node.type == "ordered_list" else None
                blocks.append(ItemList([_convert_nodes(item.children, report) for item in node.children], start))
            case "blockquote":
                children = _convert_nodes(node.children, report)  # Typst limits nesting, so inner quotes are merged.
                blocks.append(
                    Quote(
                        [each for child in children for each in (child.blocks if isinstance(child, Quote) else [child])]
                    )
                )
            case "fence" | "code_block":
                blocks.append(Code(node.content.rstrip("\n")))
            case "hr":
                blocks.append(Rule())
            case "table":
                rows = [row.children for section in node.children for row in section.children]
                alignments = [str(cell.attrs.get("style", "")).removeprefix("text-align:") for cell in rows[0]]
                cells = [[Paragraph(_convert_inline(_get_inline_tokens(cell))) for cell in row] for row in rows]
                blocks.append(TableBlock(cells, alignments))
    return blocks


def _get_inline_tokens(node: SyntaxTreeNode) -> list[Token]:
    inline_token = node.children[0].token
    return (inline_token and inline_token.children) or []


def _split_at_images(tokens: list[Token], report: Report) -> list[Block]:
    blocks: list[Block] = []
    start = 0
    for index, token in enumerate(tokens):
        if token.type == "image" and (name := get_image_name(token)) in report.images:
            blocks += [Paragraph(_convert_inline(tokens[start:index])), FigureBlock(name, token.content)]
            start = index + 1
    blocks.append(Paragraph(_convert_inline(tokens[start:])))
    return [block for block in blocks if not isinstance(block, Paragraph) or block.text.strip()]


def _convert_inline(tokens: Sequence[Token]) -> list[Span]:
    spans, base = [], Span("")
    for token in tokens:
        style = _STYLES.get(token.tag)
        if style and token.nesting > 0:
            base = replace(base, styles=(*base.styles, style))
        elif style:
            base = replace(base, styles=base.styles[:-1])
        elif token.tag == "a":
            base = replace(base, url=get_web_url(str(token.attrs.get("href", ""))))
        elif token.type == "citation":
            number = token.meta["reference"].number
            spans.append(Span(f"[{number}]", reference_number=number, claim=token.meta["claim"]))
        elif token.type == "warning":
            spans.append(Span(f"[{token.content}]", ("warning",)))
        elif token.type == "code_inline":
            spans.append(Span(token.content, (*base.styles, "code"), base.url))
        elif text := {"softbreak": " ", "hardbreak": "\n"}.get(token.type, token.content):
            spans.append(Span(text, base.styles, base.url))
    return spans
