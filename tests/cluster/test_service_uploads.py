"""Attached files and streamed reports of a service whose runs execute on workers."""

import pytest

from tests.fakes.model import FakeReply
from tests.fakes.pdf import make_pdf
from tests.loop.reply_scripts import DONE_PLAN, make_plan, script_by_role
from tests.server.conftest import InProcessService

pytestmark = pytest.mark.integration
FACT = "The mill has 12 wheels."


def test_worker_reads_an_attachment_and_streams_its_report(cluster):
    cited_fact = f"{FACT[:-1]} (file:mill.pdf#page=2)."
    cluster.model.responder = script_by_role(
        plan=[make_plan(*({"name": name, "query": "mill wheels"} for name in ("Count", "Check"))), DONE_PLAN],
        execute=cited_fact,
        write=FakeReply(f"{cited_fact}\n\nAnd", ending="stall"),
    )
    cluster.start_worker()
    service = InProcessService()
    try:
        upload = service.post("/v1/uploads?name=mill.pdf", content=make_pdf(["A ledger", FACT])).json()
        run = service.start_run("Mill", uploads=[upload["id"]])
        text_event = next(event for _, event in service.stream_events(run) if event["type"] == "text")
        assert "12 wheels" in text_event["text"] and "[1]" in text_event["text"]
        assert FACT in cluster.model.get_requests("execute")[0].text
        request = {"address": "file:mill.pdf", "page": 2, "spans": [FACT]}
        assert service.post(f"{run}/source-views", json=request).json()["pdf_page"]["boxes"]
        service.post(f"{run}/stop")
        service.wait_for_end(run)
        assert (response := service.delete(run)).status_code == 204, response.text
        assert not cluster.journal.list_blob_keys()
    finally:
        service.stop()
