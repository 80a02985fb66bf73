"""PowerPoint presentations: the slide numbers, superscripts, charts, comments and footers that anydoc omits."""

from lxml import etree

from babyagi.sources.parsers.office.builder import DocumentBuilder, Slide
from babyagi.sources.parsers.office.drawings import read_chart, rewrite_drawing_scripts
from babyagi.sources.parsers.office.package import (
    Element,
    Package,
    extract_paragraph_text,
    format_comment,
    get_attribute,
    get_relationship_id,
)


def convert_pptx(builder: DocumentBuilder, package: Package) -> None:
    main_part = package.find_main_part("ppt/presentation.xml")
    relationships = package.read_relationships(main_part)
    authors = {
        author.get("id"): author.get("name", "")
        for part_name in package.find_related_parts(main_part, "commentAuthors", "authors")
        for author in package.read_xml(part_name)
    }
    footers: list[str] = []
    for number, entry in enumerate(package.read_xml(main_part).iterfind("{*}sldIdLst/{*}sldId"), 1):
        relationship = relationships.get(get_relationship_id(entry))
        part_name = relationship.part_name if relationship else ""
        root = package.edit_xml(part_name)
        if (shape_tree := root.find("{*}cSld/{*}spTree")) is None:
            builder.gaps.append(f"slide {number}: damaged")
            continue
        for related_part in [part_name, *package.find_related_parts(part_name, "notesSlide", "diagramData")]:
            rewrite_drawing_scripts(package.edit_xml(related_part))
        comments = [
            format_comment(authors.get(comment.get("authorId"), ""), text)
            for comments_part in package.find_related_parts(part_name, "comments")
            for comment in package.read_xml(comments_part).iter("{*}cm", "{*}reply")
            for body in comment.iterchildren("{*}text", "{*}txBody")
            if (text := extract_paragraph_text(body) or (body.text or "").strip())
        ]
        slide = Slide(number, root.get("show") in ("0", "false"), comments)
        shape_tree.insert(0, _create_text_shape(builder.create_placeholder(slide)))
        _replace_charts(builder, package, part_name, shape_tree)
        for shape in shape_tree.iter("{*}sp"):
            if get_attribute(shape.find(".//{*}ph"), "type") in ("ftr", "dt"):
                footers.append(extract_paragraph_text(shape))
    builder.write_slides(builder.load_blocks(package.serialize()))
    builder.writer.close_sections(0)
    builder.writer.start_page(None)
    builder.write_margin_text("Footer", footers)


def _replace_charts(builder: DocumentBuilder, package: Package, part_name: str, shape_tree: Element) -> None:
    relationships = package.read_relationships(part_name)
    for frame in list(shape_tree.iter("{*}graphicFrame")):
        if (chart := frame.find(".//{*}chart")) is None:
            continue
        relationship = relationships.get(get_relationship_id(chart))
        if relationship and (table := read_chart(package.read_xml(relationship.part_name))):
            frame.addnext(_create_text_shape(builder.create_placeholder(table)))
        else:
            builder.omission_counts["chart"] += 1
        frame.clear()


def _create_text_shape(text: str) -> Element:
    return etree.fromstring(
        '<sp xmlns="http://schemas.openxmlformats.org/presentationml/2006/main"><txBody>'
        '<p xmlns="http://schemas.openxmlformats.org/drawingml/2006/main">'
        f"<pPr><buNone/></pPr><r><t>{text}</t></r></p></txBody></sp>"
    )
