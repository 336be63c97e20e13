"""Parquet tables. The bytes of their images are not read here."""

import json
from typing import Any

from fewfit.errors import InputError
from fewfit.images import limits
from fewfit.images.parquet import ParquetImage, open_parquet
from fewfit.images.sources import Location
from fewfit.inputs.records import Grid, check_size

_BATCH_ROWS = 256


def read_parquet(file: Location) -> Grid:
    try:
        return _grid(file, open_parquet(file))
    except InputError:
        raise
    except (OSError, ValueError, NotImplementedError) as error:  # pyarrow's derive from these
        raise InputError(f"Cannot read the table {file} ({error}). Copy it again.") from error


def named_labels(numbers: list[Any], names: list[str]) -> list[Any]:
    """Hugging Face's class numbers as names. It gives -1 to an image that has no label."""

    def named(cell: Any) -> Any:
        if isinstance(cell, list):
            return [named(each) for each in cell]
        return names[cell] if isinstance(cell, int) and 0 <= cell < len(names) else None

    return [named(cell) for cell in numbers]


def _grid(file: Location, table: Any) -> Grid:
    schema, count = table.schema_arrow, table.metadata.num_rows
    check_size(file, count, len(schema))
    _check_unpacked(file, table, [field.name for field in schema if not _is_binary(field.type)])
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = features.get("info", {}).get("features", {})
    columns = []
    for field in schema:
        if _is_binary(field.type):
            columns.append(_images(file, table, field))
            continue
        cells, feature = _cells(file, table, field.name), features.get(field.name)
        feature = feature.get("feature", feature) if isinstance(feature, dict) else {}
        columns.append(named_labels(cells, feature["names"]) if "names" in feature else cells)
    rows = [(f"row {n}", cells) for n, cells in enumerate(zip(*columns, strict=True))]
    return Grid(file, schema.names, rows)


def _is_binary(kind: Any) -> bool:
    return "binary" in str(kind) and "list" not in str(kind)


def _images(file: Location, table: Any, field: Any) -> list[Any]:
    """An image that Hugging Face has not embedded has only its path."""
    chunks = [chunk for chunk in _chunks(table) if chunk.path_in_schema == f"{field.name}.bytes"]
    if chunks and all(c.is_stats_set and c.statistics.null_count == c.num_values for c in chunks):
        return [cell and cell.get("path") for cell in _cells(file, table, field.name)]
    return [ParquetImage(file, field.name, row) for row in range(table.metadata.num_rows)]


def _chunks(table: Any) -> list[Any]:
    groups = map(table.metadata.row_group, range(table.metadata.num_row_groups))
    return [group.column(number) for group in groups for number in range(group.num_columns)]


def _cells(file: Location, table: Any, column: str) -> list[Any]:
    cells, size = [], 0
    for batch in table.iter_batches(_BATCH_ROWS, columns=[column], use_threads=False):
        _check_bytes(file, size := size + batch.nbytes)  # a value that repeats is stored once
        cells += batch.column(0).to_pylist()
    return cells


def _check_unpacked(file: Location, table: Any, columns: list[str]) -> None:
    chunks = [c for c in _chunks(table) if c.path_in_schema.partition(".")[0] in columns]
    _check_bytes(file, sum(chunk.total_uncompressed_size for chunk in chunks))


def _check_bytes(file: Location, size: int) -> None:
    if size > limits.MAX_TABLE_BYTES:
        raise InputError(
            f"Apart from images, {file} holds more than the limit of "
            f"{limits.MAX_TABLE_BYTES / 1e6:g} MB. Remove the columns that are not needed."
        )
