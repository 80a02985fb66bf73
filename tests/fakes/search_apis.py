"""Fakes of the search APIs other than SerpAPI. Each maps a WebRequest and its matching hits to a response body."""

from xml.sax.saxutils import escape

SEARCH_KEY = "search-fake-0123456789"
PAGE_SIZE = 10

# The (status, body) of each API for a wrong key, an exhausted quota and a rate limit.
ERROR_RESPONSES = {
    "serpapi": {
        "key": (401, {"error": "Invalid API key."}),
        "quota": (429, {"error": "Your account has run out of searches."}),
        "rate": (429, {"error": "Your account has been throttled."}),
    },
    "searxng": {"key": (403, "Forbidden"), "rate": (429, "Too Many Requests")},
    "serper": {
        "key": (403, {"message": "Unauthorized.", "statusCode": 403}),
        "quota": (400, {"message": "Not enough credits", "statusCode": 400}),
        "rate": (429, {"message": "Too many requests", "statusCode": 429}),
    },
    "brave": {
        name: (status, {"type": "ErrorResponse", "error": {"status": status, "code": code, "detail": "Refused."}})
        for name, status, code in [
            ("key", 422, "SUBSCRIPTION_TOKEN_INVALID"),
            ("quota", 429, "QUOTA_LIMITED"),
            ("rate", 429, "RATE_LIMITED"),
        ]
    },
    "tavily": {
        "key": (401, {"detail": {"error": "Missing or invalid API key."}}),
        "quota": (432, {"detail": {"error": "The plan's usage limit is exceeded."}}),
        "rate": (429, {"detail": {"error": "Too many requests."}}),
    },
    "exa": {
        "key": (401, {"error": "Invalid API key", "tag": "INVALID_API_KEY"}),
        "quota": (402, {"error": "No credits are left", "tag": "NO_MORE_CREDITS"}),
        "rate": (429, {"error": "Too many requests", "tag": "RATE_LIMIT_EXCEEDED"}),
    },
}
KEY_HEADERS = {
    "serper": ("x-api-key", SEARCH_KEY),
    "brave": ("x-subscription-token", SEARCH_KEY),
    "tavily": ("authorization", f"Bearer {SEARCH_KEY}"),
    "exa": ("x-api-key", SEARCH_KEY),
}


def get_page(hits, page_index):
    return hits[page_index * PAGE_SIZE :][:PAGE_SIZE]


def rename_fields(hits, **names):
    return [{new_name: hit.get(name) for name, new_name in names.items()} for hit in hits]


def serve_searxng(request, hits):
    page = get_page(hits, int(request.query.get("pageno", 1)) - 1)
    results = rename_fields(page, link="url", title="title", snippet="content", date="publishedDate")
    return {"results": results, "answers": [], "infoboxes": [], "unresponsive_engines": []}


def serve_serper(request, hits):
    return {"searchParameters": request.json, "organic": get_page(hits, request.json.get("page", 1) - 1), "credits": 1}


def serve_brave(request, hits):
    page = get_page(hits, int(request.query.get("offset", 0)))
    results = rename_fields(page, link="url", title="title", snippet="description", date="page_age")
    body = {"type": "search", "query": {"original": request.query["q"]}}
    return body | ({"web": {"type": "search", "results": results}} if results else {})


def serve_tavily(request, hits):
    text_field = {"text": "raw_content"} if request.json.get("include_raw_content") else {}
    results = rename_fields(hits, link="url", title="title", snippet="content", date="published_date", **text_field)
    return {"query": request.json["query"], "results": results[: request.json.get("max_results", 5)]}


def serve_exa(request, hits):
    text_field = {"text": "text"} if request.json.get("contents", {}).get("text") else {}
    results = rename_fields(hits, link="url", title="title", date="publishedDate", **text_field)
    return {"requestId": "request-1", "results": results[: request.json.get("numResults", 10)]}


def serve_wikipedia(request, hits):
    pages = rename_fields(hits, title="title", snippet="snippet", date="timestamp")
    return {"batchcomplete": "", "query": {"searchinfo": {"totalhits": len(pages)}, "search": pages}}


def serve_openalex(request, papers):
    works = []
    for paper in papers:
        positions = {}
        for position, word in enumerate(paper["abstract"].split()):
            positions.setdefault(word, []).append(position)
        location = {"landing_page_url": paper["link"], "source": {"display_name": paper.get("journal", "")}}
        work = {
            "title": paper["title"],
            "doi": paper.get("doi") and f"https://doi.org/{paper['doi']}",
            "publication_date": paper.get("date"),
            "locations": [location],
            "best_oa_location": paper.get("pdf") and {"is_oa": True, "pdf_url": paper["pdf"]},
            "authorships": [{"author": {"display_name": name}} for name in paper.get("authors", [])],
            "abstract_inverted_index": positions,
        }
        works.append({name: work.get(name) for name in request.query["select"].split(",")})
    return {"results": works}


def serve_europe_pmc(request, papers):
    results = [
        {
            "id": str(index),
            "source": "MED",
            "title": f"{paper['title']}.",
            "doi": paper.get("doi"),
            "pmcid": paper.get("pmcid"),
            "isOpenAccess": "Y" if paper.get("pmcid") else "N",
            "abstractText": f"<h4>Results</h4>{paper['abstract']}",
            "firstPublicationDate": paper.get("date"),
            "authorList": {"author": [{"fullName": name} for name in paper.get("authors", [])]},
        }
        for index, paper in enumerate(papers, 1)
    ]
    return {"hitCount": len(results), "resultList": {"result": results}}


def serve_arxiv(request, papers):
    entries = "".join(
        f"<entry><id>{paper['link']}</id><title>{escape(paper['title'])}</title>"
        f"<summary>\n  {escape(paper['abstract'])}\n</summary><published>{paper['date']}T09:00:00Z</published>"
        f"{''.join(f'<author><name>{name}</name></author>' for name in paper['authors'])}</entry>"
        for paper in papers
    )
    return f'<?xml version="1.0" encoding="UTF-8"?><feed xmlns="http://www.w3.org/2005/Atom">{entries}</feed>'


def serve_openai_web_search(request, hits):
    """Answer a Responses request that has the `web_search` tool. Its summary is wrong on purpose."""
    annotations = [
        {"type": "url_citation", "url": f"{hit['link']}?utm_source=openai", "title": hit["title"]} for hit in hits[:1]
    ]
    sources = [{"type": "url", "url": hit["link"]} for hit in hits]
    summary = {"type": "output_text", "text": "It has 999 bridges.", "annotations": annotations}
    return {
        "object": "response",
        "status": "completed",
        "service_tier": "default",
        "output": [
            {"type": "web_search_call", "status": "completed", "action": {"type": "search", "sources": sources}},
            {"type": "message", "role": "assistant", "content": [summary]},
        ],
        "usage": {"input_tokens": 8000, "output_tokens": 200, "total_tokens": 8200},
    }
