"""Markdown on a terminal."""

import io
import re
import sys

import pytest

from babyagi import events
from babyagi.ui.chat import UI
from babyagi.ui.factory import create_view
from babyagi.ui.markdown import split_blocks
from tests.fakes.servers import wait_until
from tests.loop.reply_scripts import echo_task, make_plan, script_by_role

REPORT = """\
# Towns

**Towna** has 11 bridges. [1] See [the map](https://towna.example/map).

| Town | Bridges |
|---|--:|
| Towna | 11 |

1. First

2. Second

```python
a_b = 1

c = a_b * 2
```

Done.
"""


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True

    def get_lines(self):
        """Return the lines on the screen, after applying the sequences with which Rich erases a line."""
        lines = [""]
        for part in re.findall(r"\x1b\]8;.*?\x1b\\|\x1b\[[\d;?]*\w|.|\n", self.getvalue()):
            if part == "\n":
                lines.append("")
            elif part == "\x1b[1A":
                lines.pop()
            elif part == "\x1b[2K":
                lines[-1] = ""
            elif part[0] not in "\x1b\r":
                lines[-1] += part
        return [line.rstrip() for line in lines]


@pytest.fixture
def open_terminal(monkeypatch):
    for name, value in {"TERM": "xterm-256color", "COLUMNS": "60", "LINES": "12"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("NO_COLOR", raising=False)

    def replace_stdout():
        monkeypatch.setattr(sys, "stdout", FakeTerminal())
        return sys.stdout

    return replace_stdout


def display_chunks(chunks, kind="objective"):
    with create_view("quiet") as view:
        view(events.RunStarted("id", kind, "Title", False))
        for chunk in chunks:
            view(events.TextChunk(chunk))


@pytest.mark.parametrize("chunks", [[REPORT], list(REPORT), REPORT.splitlines(keepends=True)], ids=len)
def test_report_is_rendered_the_same_for_any_chunk_size(open_terminal, chunks):
    terminal = open_terminal()
    display_chunks(chunks)
    assert terminal.get_lines() == [
        *("Towns", "", "Towna has 11 bridges. [1] See the map", "(https://towna.example/map).", ""),
        *("Town   Bridges", "──────────────", "Towna       11", "", " 1 First", " 2 Second", ""),
        *("a_b = 1", "", "c = a_b * 2", "", "Done.", ""),
    ]
    assert re.search(r"\x1b\]8;[^;]*;https://towna.example/map\x1b", terminal.getvalue())


def test_incomplete_reply_is_visible_and_is_printed_once(open_terminal):
    terminal, ui = open_terminal(), UI()
    ui.write("".join(f"- Item **{number}**\n" for number in range(30)))
    wait_until(lambda: " • Item 29" in terminal.get_lines())
    assert len(terminal.get_lines()) < 12
    ui.end()
    assert terminal.get_lines() == [*(f" • Item {number}" for number in range(30)), ""]


def test_control_characters_are_removed_and_other_text_is_kept(open_terminal):
    terminal = open_terminal()
    display_chunks(["a\x1b[2Jb &#x202e;c <https://a.example/%1b%07> [bold]<b>d</b> <file:e.pdf>\n\n[1]: f\n"])
    assert not re.search("\x1b\\[2J|\u202e|\x07", terminal.getvalue())
    assert terminal.get_lines() == ["ab c https://a.example/ [bold]<b>d</b> <file:e.pdf>", "", "[1]: f", ""]


@pytest.mark.parametrize("column_count", [3, 30])
def test_wide_table_loses_no_character(open_terminal, column_count):
    terminal = open_terminal()
    display_chunks(["|".join(["", *[cell] * column_count, "\n"]) for cell in ("Name", "---", "7" * 40)])
    assert "".join(terminal.get_lines()).count("7") == 40 * column_count


def test_pipe_and_flow_result_are_verbatim(open_terminal, capsys):
    display_chunks([REPORT])
    assert capsys.readouterr().out == REPORT
    terminal = open_terminal()
    display_chunks([REPORT], "flow")
    assert terminal.getvalue() == REPORT


def test_show_renders_the_report(model, web, command, open_terminal):
    model.responder = script_by_role(plan=make_plan("Look", "Compare"), execute=echo_task, write="A **bold** report.")
    assert "A **bold** report." in command("--objective", "Letters").out
    terminal = open_terminal()
    command("show")
    assert "A bold report." in terminal.get_lines()


def test_paragraph_is_complete_after_a_blank_line():
    assert split_blocks("One\n\nTw") == ["One\n", "Tw"]
