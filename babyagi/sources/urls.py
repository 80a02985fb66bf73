"""Extraction and normalization of URLs and `file:` URIs."""

import re
import unicodedata
from urllib.parse import quote, unquote, urlsplit

from babyagi.documents import FILE_SCHEME

_URL_PATTERN = re.compile(
    r"""(?:https?://|(?<![\w@./-])(?=(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24}\b))[^\s<>"'`，。、；：！？（）「」“”]+""",
    re.IGNORECASE | re.ASCII,
)


def make_file_uri(name: str) -> str:
    return FILE_SCHEME + re.sub(r"[\s()]", lambda match: quote(match[0]), name)


def add_default_scheme(url: str) -> str:
    url = url.strip().removeprefix("<").removesuffix(">")
    return url if re.match(r"[a-z][a-z0-9+-]*:(?!\d+(/|$))|file:", url, re.IGNORECASE) else f"https://{url}"


def get_host(url: str) -> str:
    """Return the IDNA-encoded host of `url`, or "" if it has none."""
    try:
        return (urlsplit(url).hostname or "").encode("idna").decode().rstrip(".")
    except ValueError:
        return ""


def normalize_uri(uri: str) -> str:
    """Return a key that ignores scheme, fragment, percent-escapes, a trailing slash and the host's case."""
    uri = add_default_scheme(uri)
    if uri.startswith(FILE_SCHEME):  # A file name may contain "#", and macOS stores names in NFD.
        return unicodedata.normalize("NFC", unquote(re.sub(r"#(page|part)=[\d,-]*$", "", uri)))
    host, path_and_query = re.findall(r"(?is)^(?:https?://)?([^/?#]*)([^#]*)", uri)[0]
    path, separator, query = path_and_query.partition("?")
    return str(host.lower() + unquote(path).rstrip("/") + separator + unquote(query))


def extract_urls(text: str) -> list[str]:
    """Return the URLs in `text`, adding https:// to those without a scheme."""
    urls = []
    for match in _URL_PATTERN.findall(text):
        url = match.partition("](")[0].rstrip(".,;:!?]*")
        if url.count(")") > url.count("("):
            url = url[: url.rindex(")")].rstrip(".,;:!?")
        urls.append(add_default_scheme(url))
    return urls
