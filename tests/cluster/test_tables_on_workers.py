"""Queries and charts in a run that one worker takes over from another."""

from pathlib import Path

import pytest

from tests.cluster.conftest import BlockingResponder
from tests.fakes.model import make_tool_call_reply
from tests.loop.reply_scripts import DONE_PLAN, make_plan, script_by_role
from tests.tools.test_tables import ROW_COUNT, answer_with_total, copy_answer, write_sales

pytestmark = pytest.mark.integration


def test_second_worker_loads_the_tables_again_and_keeps_the_chart(cluster):
    total = write_sales(ROW_COUNT)
    chart_call = make_tool_call_reply(
        "create_chart", sql="SELECT Shop, avg(Amount) FROM sales GROUP BY 1", kind="bar", title="Mean"
    )
    execute = [chart_call, answer_with_total]
    responder = script_by_role(plan=[make_plan("Add up"), DONE_PLAN], execute=execute, write=copy_answer)
    cluster.model.responder = blocker = BlockingResponder(lambda request: "Saved." in request.text, responder)
    run_id = cluster.submit_run("--objective", "Total sales?", "--files", "sales.csv")
    Path("sales.csv").unlink()
    first_worker = cluster.start_worker()
    blocker.wait_until_blocked()
    first_worker.process.kill()
    cluster.start_worker()
    report = cluster.wait_for_report(run_id)
    blocker.release()
    assert f"Sales were {total} €. [1]" in report
    assert "![Mean](" in report
    assert "A file changed" not in str(cluster.journal.list_events(run_id))
