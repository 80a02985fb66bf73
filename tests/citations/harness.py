"""Runs a CitationVerifier over fixed documents, inside an in-memory run."""

from contextlib import asynccontextmanager

from babyagi.citations import CitationVerifier
from babyagi.documents import Document, Passage
from babyagi.models.registry import create_gateway
from babyagi.retrieval.labels import get_label_registry
from babyagi.run import ensure_run, get_current_run
from babyagi.settings import Settings

ACME_URL = "https://a.example/c"
BOLT_URL = "https://b.example/Bolt_(firm)"
LEASE_URI = "file:my%20lease.pdf"
ACME = Document(
    ACME_URL, [Passage("Acme has a staff of 1,200. Its chief said that the best is yet to come.")], "Acme *<b>"
)
BOLT = Document(BOLT_URL, [Passage("Bolt was founded in Oslo in 1998.")])
LEASE = Document(LEASE_URI, [Passage("Rent is due monthly.", page=1), Passage("Notice takes 30 days.", page=2)])


class FixedDocuments:
    def __init__(self, documents):
        self._documents = {document.address: document for document in documents}

    async def get_document(self, uri):
        return self._documents.get(uri.replace(" ", "%20"))


@asynccontextmanager
async def open_verifier(*documents, use_model=False, settings=None, **options):
    settings = settings or Settings.load()
    async with ensure_run("test", settings):
        gateway = await create_gateway(settings) if use_model else None
        yield CitationVerifier(FixedDocuments(documents or (ACME, BOLT, LEASE)), gateway, **options)


async def verify_draft(draft, *documents, **options):
    async with open_verifier(*documents, **options) as verifier:
        return await verifier.verify_markdown(draft), verifier


async def show_passages(document, *indexes):
    """Register passages as shown to a model, and return their label in brackets."""
    return f"[{(await get_label_registry(get_current_run())).register_passages(document, indexes)}]"
