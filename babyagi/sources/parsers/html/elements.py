"""Classifying HTML elements by their tags, attributes and inline styles."""

import re

from lxml import etree

from babyagi.text import collapse_whitespace

Element = etree._Element

_PERIPHERAL_NAME = re.compile(r"menu|sidebar|footer|breadcrumb|\bnav|navbar|\btoc\b|share|social|related|\bskip")
_CONSENT_NAME = re.compile(r"cookie|consent|gdpr|onetrust|\bcmp\b")
_CONSENT_WORDS = re.compile(r"accept|agree|allow|reject|we use|uses cookies|akzept|zustimm|acept|accett|принять|同意")
_CALLOUT_NAME = re.compile(r"\b(?:note|tip|warning|caution|important|admonition|callout|alert|infobox|sidebar)\b")
_HEADING_CONTROL_NAME = re.compile(r"\b(?:headerlink|mw-editsection|hash-link)\b")
_ICON_NAME = re.compile(r"(?:^|[\s_-])(?:(check|tick|checkmark)|times|cross|xmark|close)(?:$|[\s_-])")
_HIDDEN_STYLE = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
# Filings raise footnote markers by a relative offset.
_SUPERSCRIPT_STYLE = re.compile(r"vertical-align\s*:\s*super|position:\s*relative;\s*top:\s*-[2-6][\d.]*pt", re.I)
_MAX_BANNER_CHARS = 1500
_MAX_NOSCRIPT_NOTICE_CHARS = 300


def extract_text(element: Element) -> str:
    return collapse_whitespace(etree.tostring(element, method="text", encoding="unicode", with_tail=False))


def get_positive_integer(element: Element, attribute: str) -> int:
    value = element.get(attribute, "")
    return max(1, int(value)) if value.isdecimal() and len(value) < 5 else 1


def is_boilerplate(element: Element) -> bool:
    """Returns True for a consent banner, a noscript notice or a heading's edit link."""
    if element.tag == "noscript":
        return len(extract_text(element)) < _MAX_NOSCRIPT_NOTICE_CHARS  # A longer one is the page's content.
    if not (name := _get_class_and_id(element)):
        return False
    if _CONSENT_NAME.search(name) and not contains_main_content(element):
        text = extract_text(element).casefold()
        has_button = any(_CONSENT_WORDS.search(extract_text(item).casefold()) for item in element.iter("button", "a"))
        has_notice = "cookies" in text and bool(_CONSENT_WORDS.search(text))
        return len(text) < _MAX_BANNER_CHARS and (has_button or has_notice)
    return bool(_HEADING_CONTROL_NAME.search(name))


def is_hidden(element: Element) -> bool:
    """Style sheets are not applied. MathML counts as visible, as sites hide it behind a picture of the formula."""
    is_marked = element.get("hidden") is not None or "sortkey" in element.get("class", "")
    return (is_marked or bool(_HIDDEN_STYLE.search(element.get("style", "")))) and element.find("math") is None


def is_superscript(element: Element) -> bool:
    return element.tag == "sup" or bool(_SUPERSCRIPT_STYLE.search(element.get("style", "")))


def is_navigation(element: Element) -> bool:
    return element.tag == "nav" or element.get("role") == "navigation"


def is_peripheral(element: Element) -> bool:
    """Returns True for a header, footer or sidebar, in which lines of only links are menus."""
    if element.tag in ("header", "footer", "aside") or is_navigation(element):
        return True
    has_role = element.get("role") in ("banner", "contentinfo", "search")
    return bool(has_role or _PERIPHERAL_NAME.search(_get_class_and_id(element))) and not contains_main_content(element)


def is_callout(element: Element) -> bool:
    """Returns True for a box whose headings do not apply to the text after it."""
    has_callout_name = bool(_CALLOUT_NAME.search(_get_class_and_id(element)))
    return element.tag == "blockquote" or element.get("role") == "note" or has_callout_name


def has_similar_sibling(element: Element) -> bool:
    """Returns whether an adjacent sibling has the same tag and first class, as cards do."""
    siblings = [sibling for sibling in (element.getprevious(), element.getnext()) if sibling is not None]
    return any(_get_signature(sibling) == _get_signature(element) for sibling in siblings)


def get_icon_label(element: Element) -> str:
    """Returns the text equivalent of an icon in a table cell, or "" if `element` is not one."""
    if element.tag != "svg" and (element.tag not in ("img", "i", "span") or extract_text(element)):
        return ""
    if label := element.get("alt") or element.get("aria-label") or element.get("title") or element.findtext("title"):
        return label
    match = _ICON_NAME.search(_get_class_and_id(element))
    return "" if not match else "✓" if match[1] else "✗"


def contains_main_content(element: Element) -> bool:
    return next(element.iter("body", "main", "article", "h1"), None) is not None


def _get_class_and_id(element: Element) -> str:
    return f"{element.get('class', '')} {element.get('id', '')}".strip().lower()


def _get_signature(element: Element) -> tuple[str, list[str]]:
    return element.tag, element.get("class", "").split()[:1]
