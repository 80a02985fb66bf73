"""Parsing an HTML page, and rejecting bot checks and pages that need JavaScript."""

import re
from urllib.parse import urljoin

from lxml import etree

from babyagi.documents import Document
from babyagi.sources.parsers.chunking import PassageWriter
from babyagi.sources.parsers.errors import JavaScriptRequiredError, UnreadableContentError
from babyagi.sources.parsers.html.elements import Element, extract_text
from babyagi.sources.parsers.html.layout import write_body
from babyagi.sources.parsers.html.metadata import PageMetadata
from babyagi.sources.parsers.json_data import write_json

_DOCUMENT_END_TAG = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)  # Unlike browsers, lxml drops what follows.
_BOT_CHECK_TEXT = re.compile(
    r"(?:verify|verifying|confirm|prove)(?: that)? you(?: are|'re|’re) (?:a )?(?:human|not a (?:ro)?bot)"
    r"|are you a (?:robot|human)\?|checking (?:your browser|if the site connection)|unusual traffic from your"
    r"|(?:complete|solve) the (?:security check|captcha)|enable javascript and cookies to continue"
    r"|making sure you.re not a (?:ro)?bot|^(?:just a moment(?:\.\.\.|…)|attention required!|pardon our interruption)"
    r"|enable js and disable any ad blocker|incapsula incident id|press (?:&|and) hold to confirm"
    r"|^(?:access denied|human verification|robot check|client challenge|ddos-guard|vercel security checkpoint"
    r"|access to this page has been denied\.?|radware (?:bot manager captcha|captcha page))$",
    re.IGNORECASE | re.MULTILINE,
)
# Markup of the interstitial pages of Cloudflare, Fastly, DataDome, HUMAN and Anubis, in any language.
_BOT_CHECK_MARKUP = re.compile(
    r"window\._cf_chl_opt|/_fs-ch-[\w-]+/assets/|(?:geo|ct)\.captcha-delivery\.com|id=.px-captcha|id=.anubis_challenge"
)
_LOADING_NOTICE = re.compile(
    r"\bloading\b[\w ]{0,20}(?:\.\.\.|…|$)|please wait"
    r"|(?:enable|requires?|turn on|needs?) javascript|javascript (?:is|must)",
    re.IGNORECASE | re.MULTILINE,
)
_MOUNT_POINT_IDS = ("root", "app", "__next", "__nuxt", "___gatsby")
_MAX_BOT_CHECK_CHARS = 1200
_MAX_SHELL_CHARS = 200


def parse_markup(text: str) -> tuple[Element | None, bool]:
    """Returns the root element, which is None for empty `text`, and whether parsing stopped early."""
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(_DOCUMENT_END_TAG.sub("", text).encode(errors="replace"), parser)
    return root, bool(parser.error_log.filter_from_fatals())


def parse_html(uri: str, text: str) -> Document:
    """Parses a page. A saved file or an email body, whose `uri` is no URL, is never taken for a bot check.

    Raises:
        JavaScriptRequiredError: The page needs JavaScript.
        UnreadableContentError: The page is empty or a bot check.
    """
    root, is_truncated = parse_markup(text)
    if root is None:
        raise UnreadableContentError("it holds no text")
    metadata = PageMetadata(root)
    writer = PassageWriter()
    body_text = write_body(writer, root)
    if "://" in uri and _is_bot_check(text, metadata.title, body_text):
        raise UnreadableContentError("the site asks for human verification")
    records = metadata.extract_records(body_text)
    if root.find(".//script") is not None and _is_shell(root, body_text) and len(str(records)) < _MAX_SHELL_CHARS:
        raise JavaScriptRequiredError("the page is empty without JavaScript")
    writer.close_sections(0)
    for record in records:
        write_json(writer, record)
    return Document(
        uri,
        writer.build_passages(),
        metadata.title,
        metadata.publisher,
        metadata.date,
        _extract_links(uri, root),
        gaps=["the rest of the page is nested too deeply"] if is_truncated else [],
        authors=metadata.authors,
        doi=metadata.doi,
    )


def _is_bot_check(markup: str, title: str, body_text: str) -> bool:
    if len(body_text) > _MAX_BOT_CHECK_CHARS:
        return False
    return bool(_BOT_CHECK_TEXT.search(f"{title}\n{body_text}") or _BOT_CHECK_MARKUP.search(markup))


def _is_shell(root: Element, body_text: str) -> bool:
    if len(body_text) > _MAX_SHELL_CHARS:
        return False
    has_empty_mount_point = any(tag.get("id") in _MOUNT_POINT_IDS and not extract_text(tag) for tag in root.iter("div"))
    return not body_text or has_empty_mount_point or bool(_LOADING_NOTICE.search(body_text))


def _extract_links(uri: str, root: Element) -> list[str]:
    base_url = _resolve_url(uri, next((tag.get("href", "") for tag in root.iter("base")), "")) or uri
    targets = dict.fromkeys(tag.get("href", "").strip().partition("#")[0] for tag in root.iter("a"))
    urls = (_resolve_url(base_url, target) for target in targets if target)
    return list(dict.fromkeys(url for url in urls if url.startswith(("http://", "https://"))))


def _resolve_url(base_url: str, target: str) -> str:
    try:
        return urljoin(base_url, target)
    except ValueError:
        return ""
