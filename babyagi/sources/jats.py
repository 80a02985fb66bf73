"""Conversion of a JATS article, the full-text format of Europe PMC, to HTML."""

from babyagi.errors import ToolError

HTML_TAG_BY_JATS_TAG = {
    **{tag: tag for tag in ("p", "table", "thead", "tbody", "tr", "th", "td", "sup", "sub")},
    **dict.fromkeys(["abstract", "body", "floats-group", "sec", "table-wrap", "table-wrap-foot", "fig"], "div"),
    **dict.fromkeys(["caption", "boxed-text", "disp-quote", "disp-formula", "fn"], "div"),
    "title": "p",
    "list": "ul",
    "list-item": "li",
    "break": "br",
}


def convert_jats_to_html(data: bytes) -> bytes:
    """Return the abstract, body, tables and captions as UTF-8 HTML. Raise ToolError if there is no body."""
    from lxml import etree

    root = etree.fromstring(data, etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True))
    if root.find("body") is None:
        raise ToolError("the article has no full text")
    html = etree.Element("html")
    article = etree.SubElement(etree.SubElement(html, "body"), "article")
    article.extend([*root.findall("front//abstract"), *root.findall("body"), *root.findall("floats-group")])
    etree.strip_elements(article, "tex-math", "object-id", with_tail=False)
    tags = {element: HTML_TAG_BY_JATS_TAG.get(element.tag, "span") for element in article.iterdescendants("*")}
    tags |= {
        title: f"h{min(1 + len(list(title.iterancestors('sec'))), 6)}" for title in article.findall(".//sec/title")
    }
    for element, tag in tags.items():
        element.tag = tag
    return etree.tostring(html, method="html", encoding="utf-8")
