"""The `flow` commands: list, check, schema and run."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from babyagi.cli.foreground import print_stderr, run_in_foreground
from babyagi.cli.options import LIMIT_SETTINGS, PERMISSION_SETTINGS, JsonFlag, QuietFlag, add_setting_options
from babyagi.cli.runs import print_lines
from babyagi.cli.submit import DetachFlag, submit_run
from babyagi.errors import SettingsError
from babyagi.settings import Settings
from babyagi.text import collapse_whitespace

if TYPE_CHECKING:
    from babyagi.api.flows import Flows

app = typer.Typer(rich_markup_mode=None, no_args_is_help=True, help="List, check and run fixed workflows.")
FlowFilesOption = Annotated[
    list[Path] | None,
    typer.Option("--from", "-f", help="A YAML, TOML or JSON file of flows, beside babyagi.toml and ./flows.*."),
]
NO_FLOWS_MESSAGE = "There are no flows here: define them in flows.yaml or babyagi.toml, or name a file with --from."


def _load_flows(files: list[Path] | None, flags: dict[str, Any]) -> Flows:
    from babyagi.api.flows import Flows

    return Flows(Settings.load(**flags), files or ())


@app.command("list")
def list_flows(files: FlowFilesOption = None, as_json: JsonFlag = False) -> None:
    """List the flows."""
    flows = _load_flows(files, {}).describe()
    if not flows and not as_json:
        print_stderr(NO_FLOWS_MESSAGE)
    name_width = max((len(flow["name"]) for flow in flows), default=0)
    for flow in flows:
        step_count_text = f"{flow['steps']:2} step{'s' if flow['steps'] > 1 else ' '}"
        inputs_text = f" (needs {', '.join(flow['inputs'])})" if flow["inputs"] else ""
        print_lines(
            [
                flow
                if as_json
                else (
                    f"{flow['name']:{name_width}}  {step_count_text}  "
                    f"{collapse_whitespace(flow['description'])}{inputs_text}"
                )
            ]
        )


@app.command()
@add_setting_options("files", *PERMISSION_SETTINGS)
def check(
    name: Annotated[str | None, typer.Argument(help="A flow. All of them by default.")] = None,
    sources: FlowFilesOption = None,
    **flags: Any,
) -> None:
    """Find mistakes in flows, without calling a model."""
    from babyagi.concurrency import run_blocking

    if not (flow_names := run_blocking(_load_flows(sources, flags).validate_flows(name))):
        raise SettingsError(NO_FLOWS_MESSAGE)
    print_lines([f"No mistakes in {', '.join(flow_names)}."])


@app.command()
def schema() -> None:
    """Print the JSON Schema of flow files, for editors."""
    from babyagi.flows.schema import FlowFile

    print_lines([json.dumps(FlowFile.model_json_schema(), indent=2)])


@app.command()
@add_setting_options("files", "sites", "depth", "workspace", *LIMIT_SETTINGS, *PERMISSION_SETTINGS)
def run(
    name: Annotated[str, typer.Argument(help="The flow.")],
    text: Annotated[str | None, typer.Argument(help="Its input. Without it, or with -, stdin is read.")] = None,
    sources: FlowFilesOption = None,
    each: Annotated[
        Path | None, typer.Option(help="Run it for each line or CSV row of this file; prints JSON Lines.")
    ] = None,
    image: Annotated[list[Path] | None, typer.Option(help="An image for its prompts.")] = None,
    values: Annotated[list[str] | None, typer.Option("--set", help="NAME=VALUE, to put in its memory.")] = None,
    as_json: JsonFlag = False,
    quiet: QuietFlag = False,
    detach: DetachFlag = False,
    **flags: Any,
) -> None:
    """Run a flow. Its result goes to stdout."""
    from babyagi.flows.inputs import read_image, read_inputs
    from babyagi.flows.schema import Context

    if each and (text is not None or image):
        raise SettingsError("Give one input, with any --image, or --each, but not both.")
    flows = _load_flows(sources, flags)
    flows.catalog.get_subcatalog(name)  # Reject an unknown name before blocking on stdin.
    needs_text = flows.catalog.is_text_required(name)
    memory = dict(map(_parse_assignment, values or ()))
    images = [read_image(path) for path in image or ()]
    flow_input: Context | list[Context]
    if each:
        flow_input = [
            Context(text=context.text, memory=memory | context.memory)
            for context in read_inputs(each, needs_text, print_stderr)
        ]
    else:
        flow_input = Context(text=_read_input(text, needs_text), memory=memory, images=images)
    if detach:
        from babyagi.api.flows import FLOW_RUN_KIND, format_run_title

        # --load-tools was needed only for validation, as a worker loads its own tools.
        spec = flows.spec(name, flow_input)
        settings = flows.settings.model_copy(update={"load_tools": []})
        return submit_run(
            lambda submitter: submitter.submit_run(FLOW_RUN_KIND, format_run_title(spec), spec),
            settings,
            as_json=as_json,
            quiet=quiet,
        )
    run_in_foreground(
        lambda hooks, view: flows.start_run(name, flow_input, hooks), flows.settings, as_json=as_json, quiet=quiet
    )


def _parse_assignment(assignment: str) -> tuple[str, str]:
    name, separator, value = assignment.partition("=")
    if not (separator and name.isidentifier()):
        raise SettingsError(f"--set takes NAME=VALUE, not {assignment!r}.")
    return name, value


def _read_input(text: str | None, is_required: bool) -> str:
    from babyagi.flows.inputs import MAX_INPUT_BYTES

    if text not in (None, "-"):
        return str(text)
    try:
        stdin_bytes = b"" if text is None and sys.stdin.isatty() else sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
        if len(stdin_bytes) > MAX_INPUT_BYTES:
            raise SettingsError(f"The input is larger than {MAX_INPUT_BYTES:,} bytes: split it.")
        text = stdin_bytes.decode("utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError:
        raise SettingsError("The input is not UTF-8 text: save it as UTF-8, or pass an image with --image.") from None
    if is_required and not text:
        raise SettingsError('This flow needs an input: give it after the name, pipe it in, or pass "" for none.')
    return text
