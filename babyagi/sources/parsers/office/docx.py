"""Word documents: the superscripts, hidden text, comments, charts, headers and footers that anydoc does not handle."""

from copy import deepcopy

from lxml import etree

from babyagi.sources.parsers.office.builder import DocumentBuilder
from babyagi.sources.parsers.office.drawings import read_chart
from babyagi.sources.parsers.office.package import (
    Element,
    Package,
    extract_paragraph_text,
    format_comment,
    format_script,
    get_attribute,
    get_relationship_id,
)


def convert_docx(builder: DocumentBuilder, package: Package) -> None:
    main_part = package.find_main_part("word/document.xml")
    relationships = package.read_relationships(main_part)
    styles = {
        get_attribute(style, "styleId"): style
        for part_name in package.find_related_parts(main_part, "styles")
        for style in package.read_xml(part_name).iter("{*}style")
    }

    def rewrite_part(part_name: str) -> Element:
        root = package.edit_xml(part_name)
        builder.omission_counts["hidden paragraph"] += _rewrite_runs(root, styles)
        return root

    body = rewrite_part(main_part)
    for style in body.iterfind("{*}body/{*}p/{*}pPr/{*}pStyle"):
        definition = styles.get(get_attribute(style, "val"))
        if definition is not None and get_attribute(definition.find("{*}name"), "val") == "Title":
            builder.first_heading = extract_paragraph_text(next(style.iterancestors("{*}p")))
            break
    linked_levels = {
        get_attribute(level.find("{*}pStyle"), "val"): get_attribute(level, "ilvl")
        for part_name in package.find_related_parts(main_part, "numbering")
        for level in package.read_xml(part_name).iterfind(".//{*}lvl[{*}pStyle]")
    }
    _copy_style_numbering(body, styles, linked_levels)
    _count_skipped_levels(body)
    for part_name in package.find_related_parts(main_part, "footnotes", "endnotes"):
        rewrite_part(part_name)
    comments = {
        get_attribute(comment, "id"): format_comment(get_attribute(comment, "author"), extract_paragraph_text(comment))
        for part_name in package.find_related_parts(main_part, "comments")
        for comment in rewrite_part(part_name).iter("{*}comment")
    }
    for reference in list(body.iter("{*}commentReference")):
        # At the end of the paragraph, so that the sentence stays quotable.
        if (paragraph := next(reference.iterancestors("{*}p"), None)) is not None:
            _append_run(paragraph, " " + comments.pop(get_attribute(reference, "id"), ""))
    for chart in list(body.iter("{*}chart")):
        relationship = relationships.get(get_relationship_id(chart))
        table = read_chart(package.read_xml(relationship.part_name)) if relationship else None
        if table and (paragraph := next(chart.iterancestors("{*}p"), None)) is not None:
            _append_run(paragraph, builder.create_placeholder(table))
        else:
            builder.omission_counts["chart"] += 1
        chart.attrib.clear()
    builder.omission_counts["embedded document"] += len(body.findall(".//{*}altChunk"))

    builder.write_blocks(builder.load_blocks(package.serialize()))
    builder.writer.add_paragraph("\n".join(comments.values()))
    for label in ("Header", "Footer"):
        roots = [rewrite_part(part_name) for part_name in package.find_related_parts(main_part, label.lower())]
        for root in roots:
            etree.strip_elements(root, "{*}Fallback")  # A second copy of each text box.
        builder.write_margin_text(label, map(extract_paragraph_text, roots))


def _copy_style_numbering(root: Element, styles: dict[str, Element], linked_levels: dict[str, str]) -> None:
    """Copies each style's list level to its paragraphs. anydoc uses only `linked_levels`, which take precedence."""
    for properties in root.iterfind(".//{*}p/{*}pPr"):
        style_id = get_attribute(properties.find("{*}pStyle"), "val")
        style = styles.get(style_id)
        numbering = None if style is None else style.find("{*}pPr/{*}numPr[{*}numId]")
        if numbering is None or properties.find("{*}numPr") is not None:
            continue
        level = get_attribute(numbering.find("{*}ilvl"), "val") or "0"
        if linked_levels.get(style_id, level) == level:
            properties.append(deepcopy(numbering))


def _count_skipped_levels(root: Element) -> None:
    """Inserts an empty item for each skipped list level, because Word continues 2, 2.1.1 with 2.2 and not 2.1."""
    previous_id = ""
    previous_level = 0
    for paragraph in root.findall("{*}body/{*}p"):
        numbering = paragraph.find("{*}pPr/{*}numPr")
        if numbering is None:
            continue
        list_id = get_attribute(numbering.find("{*}numId"), "val")
        level = min(int(get_attribute(numbering.find("{*}ilvl"), "val") or 0), 8)
        namespace = paragraph.tag.removesuffix("p")
        for skipped_level in range(previous_level + 1, level) if list_id == previous_id else ():
            item = etree.Element(paragraph.tag)
            etree.SubElement(item, f"{namespace}pPr").append(item_numbering := deepcopy(numbering))
            for level_element in item_numbering.iter("{*}ilvl"):
                level_element.set(f"{namespace}val", str(skipped_level))
            paragraph.addprevious(item)
        previous_id = list_id
        previous_level = level


def _append_run(paragraph: Element, text: str) -> None:
    namespace = paragraph.tag.removesuffix("p")
    element = etree.SubElement(etree.SubElement(paragraph, f"{namespace}r"), f"{namespace}t")
    element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    element.text = text


def _rewrite_runs(root: Element, styles: dict[str, Element]) -> int:
    """Converts superscripts and subscripts, and clears hidden text. Returns the number of paragraphs that had any."""
    for hyphen in root.iter("{*}noBreakHyphen"):
        hyphen.tag = hyphen.tag.replace("noBreakHyphen", "t")
        hyphen.text = "-"
    hidden_paragraphs = set()
    preceding_text = ""
    for run in root.iter("{*}r"):
        texts = run.findall("{*}t")
        if texts and (properties := run.find("{*}rPr")) is not None:
            vanish = _find_run_property(properties, "vanish", styles)
            is_hidden = vanish is not None and get_attribute(vanish, "val") not in ("0", "false", "off")
            alignment = get_attribute(_find_run_property(properties, "vertAlign", styles), "val")
            for text in texts:
                if is_hidden and (text.text or "").strip():
                    hidden_paragraphs.add(run.getparent())
                text.text = "" if is_hidden else format_script(text.text or "", alignment, preceding_text)
        preceding_text = texts[-1].text or "" if texts else preceding_text
    return len(hidden_paragraphs)


def _find_run_property(properties: Element, name: str, styles: dict[str, Element]) -> Element | None:
    """Looks in the run's own properties, then in its character style and that style's ancestors."""
    element = properties.find(f"{{*}}{name}")
    style_id = get_attribute(properties.find("{*}rStyle"), "val")
    visited_ids = set()
    while element is None and style_id in styles and style_id not in visited_ids:
        visited_ids.add(style_id)
        element = styles[style_id].find(f"{{*}}rPr/{{*}}{name}")
        style_id = get_attribute(styles[style_id].find("{*}basedOn"), "val")
    return element
