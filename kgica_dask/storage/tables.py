"""Writing tables that a spreadsheet cannot be made to run."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def table_bytes(frame: pd.DataFrame) -> bytes:
    """A TSV without the index. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    header = _cells(pd.Series(frame.columns, dtype=object)).to_pylist()
    columns = [_cells(column) for _, column in frame.items()]
    lines = pc.binary_join_element_wise(*columns, "\t", null_handling="replace").to_pylist() if columns else []
    return "\n".join(["\t".join(header), *lines, ""]).encode()


def _cells(column: pd.Series[Any]) -> Any:
    if column.dtype.kind in "iuf":
        return pa.array(column, from_pandas=True).cast(pa.string())
    cells = pa.array([*map(str, column.tolist())], pa.string(), mask=column.isna().to_numpy())
    # A lone sign or a signed number is no formula.
    harmless = pc.match_substring_regex(cells, r"^[+-](\d+\.?\d*([eE][+-]?\d+)?)?$")
    is_formula = pc.and_not(pc.match_substring_regex(cells, r"^(\s*[=@+-]|[\t\r])"), harmless)
    cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, '["\t\r\n]'), quoted, cells)
