import sys
from types import SimpleNamespace

import pytest

from babyagi import events
from babyagi.ui.factory import create_view
from tests.fakes.model import make_tool_call_reply
from tests.fakes.researcher import publish_town_pages, reply_as_researcher
from tests.fakes.servers import wait_until

CHAT_CELL_SOURCE = """
from babyagi import Convo
from babyagi.ui import notebook
lines = iter(["Research", "/quit"])
notebook.input = lambda prompt: next(lines)  # nbclient has no keyboard.
Convo().loop()
"""


@pytest.mark.integration
def test_chat_and_loop_render_in_real_kernel(model, web):
    import nbformat
    from nbclient import NotebookClient

    objective, facts = publish_town_pages(web, ["Towna"])
    model.script = [make_tool_call_reply("start_objective", objective=objective)]
    reply = "**Done** <script>alert(1)</script> ![x](http://example.test/x.png)"
    rendered_html = {0: "", 1: ""}
    cell_indexes = []

    def get_reply(request):
        if "start_objective" in request.tools:
            return reply
        if request.role == "execute":
            wait_until(lambda: "1 running" in rendered_html[cell_indexes[-1]])
        return reply_as_researcher(request)

    model.responder = get_reply
    loop_cell_source = f"from babyagi import BabyAGI\nBabyAGI(verbose=True).run({objective!r});"
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(source) for source in (CHAT_CELL_SOURCE, loop_cell_source)]
    )

    class RecordingNotebookClient(NotebookClient):
        def process_message(self, msg, cell, cell_index):
            cell_indexes.append(cell_index)
            rendered_html[cell_index] += msg["content"].get("data", {}).get("text/html", "")
            return super().process_message(msg, cell, cell_index)

    RecordingNotebookClient(notebook, timeout=90).execute()
    assert all("Look up Towna" in html and "1 running" in html for html in rendered_html.values())
    assert (
        facts[0] in rendered_html[0]
        and "<strong>Done</strong> &lt;script&gt;" in rendered_html[0]
        and "<img" not in rendered_html[0]
    )


def test_redraws_are_throttled_and_final_markdown_is_rendered(monkeypatch, capsys):
    rendered_html = []

    def record_display(data, **options):
        rendered_html.append(data["text/html"])
        return SimpleNamespace(update=record_display)

    monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None)))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=record_display))
    with create_view("auto") as view:
        for task_id in range(500):
            view(events.TaskAdded(task_id, "Look"))
        wait_until(lambda: rendered_html and "500 waiting" in rendered_html[-1])
        for line in range(500):
            view(events.TextChunk(f"- **{line}** <b>\n"))
    assert len(rendered_html) < 100 and "<strong>499</strong> &lt;b&gt;" in rendered_html[-1]
    assert capsys.readouterr().out == ""
