"""Opens a user's file and streams its rows, with the reader that its suffix calls for."""

from collections.abc import Generator, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import TextIO

from gov.data.json_rows import json_rows, line_rows
from gov.data.row import Names, Row
from gov.data.table_rows import table_rows
from gov.errors import InputError, first_line, require

MAX_LINE_CHARS = 16_000_000
MAX_JSON_BYTES = 256_000_000
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt", ".parquet")


def file_rows(path: Path, wanted: Sequence[Names]) -> Generator[Row, None, None]:
    """Yield the file's rows. The `wanted` columns identify a table's header or a JSON row."""
    suffix = path.suffix.lower()
    try:
        size = path.stat().st_size
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file in it")
        if suffix not in _SUFFIXES:
            raise InputError(f"{path}: unknown kind of file; save it as {', '.join(_SUFFIXES)}")
        if suffix == ".parquet":
            yield from _parquet_rows(path)
            return
        with path.open(encoding="utf-8-sig") as file:
            if suffix == ".json":
                if size > MAX_JSON_BYTES:
                    advice = "save it as JSON Lines (.jsonl)"
                    raise InputError(f"{path} is over {MAX_JSON_BYTES:,} bytes; {advice}")
                yield from json_rows(path, _refuse_nul(path, file.read()), wanted)
            elif suffix in (".jsonl", ".ndjson"):
                yield from line_rows(path, _lines(path, file), wanted)
            else:
                yield from table_rows(path, _lines(path, file), wanted)
    except UnicodeDecodeError:
        advice = 'save it as UTF-8 (in Excel, "CSV UTF-8")'
        raise InputError(f"{path} is not UTF-8 text; {advice}") from None
    except RecursionError:
        raise InputError(f"{path}: broken JSON (the nesting is too deep)") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or first_line(error)}") from error


def _refuse_nul(path: Path, text: str) -> str:
    if "\0" in text:  # valid UTF-8, but only ever seen in UTF-16 and binary files
        raise InputError(f"{path} holds a NUL character; if it is UTF-16, save it as UTF-8")
    return text


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARS:
            raise InputError(f"{path}, line {number}: over {MAX_LINE_CHARS:,} characters long")
        yield _refuse_nul(path, line)


def _parquet_rows(path: Path) -> Iterator[Row]:
    arrow, parquet = require("pyarrow", "eval"), require("pyarrow.parquet", "eval")
    numbers = count(1)
    try:
        with parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            for batch in file.iter_batches(batch_size=256):
                # Widened directly, a float32 0.1 would read as 0.10000000149.
                columns = [
                    column.cast("string").cast("float64") if column.type == "float32" else column
                    for column in batch.columns
                ]
                for values in zip(*(column.to_pylist() for column in columns), strict=True):
                    yield Row(f"{path}, row {next(numbers)}", batch.schema.names, values)
    except arrow.ArrowException as error:
        raise InputError(f"{path} is not readable as Parquet: {first_line(error)}") from error
