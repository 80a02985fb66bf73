import os
import re
from pathlib import Path

import typer

from babyagi.cli.app import app
from babyagi.settings import Settings

ROOT = Path(__file__).parents[1]
DOC_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE_INTRODUCTION = """\
# Reference

This page lists every setting and command. It is generated from the program.

## Settings

A flag or keyword takes precedence over the environment, which takes precedence over `./.env`. A blank value counts as
unset, and `${…}` in `.env` is not expanded. If `.env` sets both an API key and a base URL, that key is sent only to
that URL, and no other key is.

In `.env`, a `#` after a space starts a comment unless the value is quoted. In an objective or a first task, `#1` and
`#python` are text, and so is `#1` in a path. Backslashes in a quoted Windows path are kept. `--files` expands patterns
such as `*.pdf` if the shell has not."""


def render_settings_table():
    rows = ["| Keyword | Variable | Default | Meaning |", "|---|---|---|---|"]
    for name, field in Settings.model_fields.items():
        if field.description:
            variables = " or ".join(f"`{variable}`" for variable in Settings.get_field_metadata(name)["variables"])
            default = "" if field.default in (None, False, []) else f"`{field.default}`"
            rows.append(f"| `{name}` | {variables} | {default} | {field.description} |")
    return "\n".join(rows)


def iter_help_sections(command, name, parent=None):
    context = command.make_context(name, [], parent, resilient_parsing=True, terminal_width=110, max_content_width=110)
    yield f"### `{context.command_path}`\n\n```text\n{command.get_help(context)}\n```"
    for child_name, child in getattr(command, "commands", {}).items():
        yield from iter_help_sections(child, child_name, context)


def test_the_reference_is_current():
    """To rewrite it, run this with UPDATE_SNAPSHOTS=1."""
    text = (
        "\n\n".join(
            [
                REFERENCE_INTRODUCTION,
                render_settings_table(),
                "## Commands",
                *iter_help_sections(typer.main.get_command(app), "babyagi"),
            ]
        )
        + "\n"
    )
    page = ROOT / "docs/reference.md"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        page.write_text(text, encoding="utf-8")
    assert page.read_text(encoding="utf-8") == text


def read_prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_links_resolve():
    broken_links = []
    for page in [*DOC_PAGES, ROOT / "CHANGELOG.md"]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)", re.sub(r"`[^`\n]*`", "", read_prose(page))):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken_links.append(f"{page.name} links to {link}")
    assert broken_links == []


def test_pages_that_the_source_names_exist():
    paths = [ROOT / ".env.example", ROOT / "compose.yaml", *ROOT.glob("babyagi/**/*.py"), *ROOT.glob("benchmarks/*.py")]
    names = {name for path in paths for name in re.findall(r"\bdocs/[\w-]+\.md", path.read_text(encoding="utf-8"))}
    assert names and [name for name in names if not (ROOT / name).exists()] == []


def test_the_readme_lists_every_page():
    readme = read_prose(ROOT / "README.md")
    assert [page.name for page in DOC_PAGES[1:] if f"(docs/{page.name})" not in readme] == []
