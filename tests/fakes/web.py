"""A loopback HTTP server that fakes web pages, search engines and paper indexes."""

import json
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.fakes import search_apis

SERPAPI_KEY = "serp-fake-0123456789abcdef"


def make_article(title, *paragraphs, date=""):
    """Return an HTML article page."""
    date_tag = f"<meta property='article:published_time' content='{date}'>" if date else ""
    body = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    return f"<html><head><title>{title}</title>{date_tag}</head><body><article>{body}</article></body></html>"


@dataclass
class WebRequest:
    path: str
    query: dict
    headers: dict
    json: object = None  # The body of a POST.
    client_port: int = 0


@dataclass
class WebResponse:
    """`body` is HTML, bytes, a dict (sent as JSON) or an iterator of bytes (streamed until it ends)."""

    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


def make_blocked_page(page, release_event):
    """Return a handler that sends `page` once `release_event` is set, or after 5 s."""

    def wait_for_release(request):
        release_event.wait(5)
        return page

    return wait_for_release


def make_redirect(url):
    return WebResponse(status=302, headers={"Location": url})


def make_error_response(engine_name, kind, **headers):
    status, body = search_apis.ERROR_RESPONSES[engine_name][kind]
    return WebResponse(body, status, headers)


class FakeWeb(ThreadingHTTPServer):
    """
    pages[path]         a body, a Response, or a function from a Request to either. It overrides a service's path
    results[substring]  the hits of queries that hold it, in any case: paths, or
                        dicts of link, title, snippet, date, text
    papers[substring]   OpenAlex's works: dicts of link, title, abstract, and optionally
                        date, journal, authors, doi, pdf
    arxiv_papers, europe_pmc_papers   the same for those indexes
    search_faults       Responses that the next searches get, one each, in place of results
    searches, requests  every query, and every Request, in order
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _WebRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.searxng_url = f"{self.url}/searxng"
        self.openalex_url = f"{self.url}/openalex"
        self.pages = {}
        self.results = {}
        self.papers = {}
        self.arxiv_papers = {}
        self.europe_pmc_papers = {}
        self.search_faults = []
        self.searches = []
        self.requests = []
        self.closing = threading.Event()  # Handlers that simulate a hang wait on this.
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    @property
    def env(self):
        """The environment variables that configure the product to use this server."""
        return {
            "SERPAPI_API_KEY": SERPAPI_KEY,
            "SERPAPI_BASE_URL": self.url,
            "OPENALEX_URL": self.openalex_url,
            "BABYAGI_ALLOW_HOSTS": "127.0.0.1",
        }

    def get_engine_settings(self, name):
        """Return the settings that select the web search engine `name`."""
        if name == "searxng":
            return {"searxng_url": self.searxng_url}
        if name == "serpapi":
            return {"serpapi_api_key": SERPAPI_KEY, "serpapi_base_url": self.url}
        return {f"{name}_api_key": search_apis.SEARCH_KEY, f"{name}_base_url": f"{self.url}/{name}"}

    def count_requests(self, path):
        return sum(request.path == path for request in self.requests)

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def route_request(self, request):
        self.requests.append(request)
        if request.path in self.pages:
            page = self.pages[request.path]
            return page(request) if callable(page) else page
        services = {  # The handler, the query's parameter and the table, by method and path.
            "GET /search": (self._serve_serpapi, "q", self.results),
            "GET /searxng/search": (search_apis.serve_searxng, "q", self.results),
            "POST /serper/search": (search_apis.serve_serper, "q", self.results),
            "GET /brave/res/v1/web/search": (search_apis.serve_brave, "q", self.results),
            "POST /tavily/search": (search_apis.serve_tavily, "query", self.results),
            "POST /exa/search": (search_apis.serve_exa, "query", self.results),
            "GET /wikipedia/w/api.php": (search_apis.serve_wikipedia, "srsearch", self.results),
            "GET /openalex/works": (search_apis.serve_openalex, "search", self.papers),
            "GET /europe-pmc/search": (search_apis.serve_europe_pmc, "query", self.europe_pmc_papers),
            "GET /arxiv/api/query": (search_apis.serve_arxiv, "search_query", self.arxiv_papers),
        }
        if not (service := services.get(f"{'GET' if request.json is None else 'POST'} {request.path}")):
            return WebResponse("Not found", 404)
        serve, query_parameter, table = service
        self.searches.append(query := (request.json or request.query)[query_parameter])
        if self.search_faults:
            return self.search_faults.pop(0)
        name = request.path.split("/")[1]
        headers = {(header.lower(), value) for header, value in request.headers.items()}
        if name in search_apis.KEY_HEADERS and search_apis.KEY_HEADERS[name] not in headers:
            return make_error_response(name, "key")
        return serve(request, self.find_hits(query, table))

    def find_hits(self, query, table=None):
        return list(self._iter_matches(self.results if table is None else table, query))

    def _iter_matches(self, table, query):
        for entry in (entry for key, items in table.items() if key.lower() in query.lower() for entry in items):
            item = {"link": entry} if isinstance(entry, str) else entry
            link = self.url + item["link"] if item["link"].startswith("/") else item["link"]
            yield {"title": f"Page {item['link']}", "snippet": "", **item, "link": link}

    def _serve_serpapi(self, request, hits):
        if request.query.get("api_key") != SERPAPI_KEY:
            return WebResponse({"error": f"Invalid API key {request.query.get('api_key')}."}, 401)
        hits = hits[int(request.query.get("start", 0)) :][: search_apis.PAGE_SIZE]
        payload = {"organic_results": hits} if hits else {"error": "Google hasn't returned any results for this query."}
        return {"search_metadata": {"status": "Success"}, **payload}


class _WebRequestHandler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_POST(self):
        self.do_GET(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def do_GET(self, json_body=None):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        request = WebRequest(url.path, query, dict(self.headers), json_body, self.client_address[1])
        result = self.server.route_request(request)
        response = result if isinstance(result, WebResponse) else WebResponse(result)
        body = response.body
        headers = {"Content-Type": "text/html; charset=utf-8"}
        if isinstance(body, bytes):
            headers = {"Content-Type": "application/octet-stream"}
        elif isinstance(body, dict):
            body = json.dumps(body)
            headers = {"Content-Type": "application/json"}
        body = body.encode() if isinstance(body, str) else body
        if isinstance(body, bytes):
            headers["Content-Length"] = str(len(body))
            body = [body]
        self.send_response(response.status)
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in body:
            self.wfile.write(chunk)
