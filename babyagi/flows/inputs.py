"""Reading a flow's inputs: images, and the text, JSON Lines and table files of `flow run --each`."""

import json
import os
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from babyagi.errors import SettingsError
from babyagi.flows.loader import BYTES_PER_MEGABYTE, check_file_size, reject_duplicate_keys
from babyagi.flows.schema import Context
from babyagi.models.images import MAX_IMAGE_BYTES, InvalidImageError, build_image_block
from babyagi.settings import read_user_text_file
from babyagi.tables.schema import JSON_LINES_SUFFIXES, TableError, is_data_file

MAX_INPUT_BYTES = 20 * BYTES_PER_MEGABYTE
MAX_INPUT_COUNT = 100_000


def read_image(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            build_image_block(data := file.read(MAX_IMAGE_BYTES + 1))
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from None
    except InvalidImageError as error:
        raise SettingsError(f"{path} cannot be used. {error}") from None
    return data


def read_inputs(path: Path, needs_text: bool, notify: Callable[[str], None]) -> list[Context]:
    """Read one input per non-blank line or table row.

    Args:
        path: A JSON Lines, CSV, TSV, Excel or Parquet file, by its suffix, or else a text file.
        needs_text: Whether a JSON object or table row with no text is an error.
        notify: Receives a message that says how a table's header was interpreted.

    Returns:
        The inputs in file order. Fields and columns other than `text` are in each input's memory.

    Raises:
        SettingsError: The file is unreadable, malformed, empty or too large.
    """
    check_file_size(path, MAX_INPUT_BYTES)
    if path.suffix.lower() in JSON_LINES_SUFFIXES:
        parser = _parse_json_lines(path, _read_text(path), needs_text)
    elif is_data_file(path.name) and path.suffix.lower() != ".json":
        parser = _parse_table(path, needs_text, notify)
    else:
        parser = (Context(text=line.strip()) for line in _read_text(path).split("\n") if line.strip())
    inputs = list(islice(parser, MAX_INPUT_COUNT + 1))
    if not 0 < len(inputs) <= MAX_INPUT_COUNT:
        raise SettingsError(f"{path} has {'too many' if inputs else 'no'} inputs: give it 1 to {MAX_INPUT_COUNT:,}.")
    return inputs


def _read_text(path: Path) -> str:
    return read_user_text_file(path, "utf-16" if _has_utf16_bom(path) else "utf-8-sig")


def _has_utf16_bom(path: Path) -> bool:
    with suppress(OSError):  # `read_text` reports the error.
        return path.is_file() and path.read_bytes().startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    return False


def _parse_json_lines(path: Path, text: str, needs_text: bool) -> Iterator[Context]:
    for line_number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            value = json.loads(line.strip(), object_pairs_hook=reject_duplicate_keys)
            fields = value if isinstance(value, dict) else {"text": value}
            if not isinstance(input_text := fields.pop("text", ""), str):
                raise ValueError("its text is not a string")
            if needs_text and not input_text:
                raise ValueError('it has no "text", which this flow needs')
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise SettingsError(f"{path}, line {line_number}, should be one JSON object or string: {reason}.") from None
        yield Context(text=input_text, memory=fields)


def _parse_table(path: Path, needs_text: bool, notify: Callable[[str], None]) -> Iterator[Context]:
    """An input's text is the column named `text`, or else the first named column."""
    from babyagi.tables.loader import read_text_table

    try:
        table = read_text_table(path)
    except TableError as error:
        raise SettingsError(f"{path} cannot be read: {error}.") from None
    names = table.header if not table.header_row_number else table.header_cells
    header = ["text" if name.lower() == "text" else name for name in names]
    if duplicates := [name for name, count in Counter(header).items() if name and count > 1]:
        raise SettingsError(
            f"{path}, line {table.header_row_number}, has two columns named {duplicates[0]!r}: rename one."
        )
    text_column = "text" if "text" in header else next(filter(None, header))
    header_location = f"line {table.header_row_number} is the header, and " if table.header_row_number else ""
    notify(" ".join([f"{path}: {header_location}the column {text_column!r} is each input's text.", *table.notes]))
    for line_number, cells in table.rows:
        fields = dict(zip(header, cells, strict=True))
        if any(cell and not name for name, cell in zip(header, cells, strict=True)):
            raise SettingsError(
                f"{path}, line {line_number}, has a value in a column that the header on line "
                f"{table.header_row_number} does not name: name every column, and quote values with delimiters."
            )
        if needs_text and not fields[text_column]:
            raise SettingsError(f"{path}, line {line_number}, has no value for {text_column!r}, which this flow needs.")
        memory = {name: value for name, value in fields.items() if name not in ("", "text")}
        yield Context(text=fields[text_column], memory=memory)
