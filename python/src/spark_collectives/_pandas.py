"""Converts between Arrow and pandas, with the converters of Spark's own ``mapInPandas``."""

from __future__ import annotations

import pandas as pd
import pyarrow as pa
from pyspark.sql.pandas.types import _create_converter_from_pandas, _create_converter_to_pandas
from pyspark.sql.types import StructType


def to_pandas(data: pa.Table | pa.RecordBatch, schema: StructType, zone: str) -> pd.DataFrame:
    columns = {}
    for i, field in enumerate(schema):
        convert = _create_converter_to_pandas(
            field.dataType, True, timezone=zone, struct_in_pandas="dict"
        )
        columns[i] = convert(data.column(i).to_pandas(date_as_object=True))
    return pd.DataFrame(columns).set_axis(schema.names, axis=1)


def from_pandas(frame: object, schema: StructType, arrow: pa.Schema, zone: str) -> pa.Table:
    """Columns are matched by name if all have names, and else by position."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"The function yields a {type(frame).__name__}; expected pandas DataFrames."
        )
    if frame.shape == (0, 0):
        return arrow.empty_table()
    named = all(isinstance(name, str) for name in frame.columns)
    if len(frame.columns) != len(schema) or (named and set(frame.columns) != set(schema.names)):
        raise ValueError(
            f"The function yields the columns {list(frame.columns)}; expected {schema.names}."
        )
    columns = []
    for i, (field, kind) in enumerate(zip(schema, arrow.types)):
        series = frame[field.name] if named else frame.iloc[:, i]
        if isinstance(series.dtype, pd.CategoricalDtype):
            series = series.astype(object)
        try:
            converted = _create_converter_from_pandas(field.dataType, timezone=zone)(series)
            columns.append(pa.array(converted, kind, mask=converted.isna().to_numpy()))
        except pa.ArrowException as error:
            raise TypeError(
                f"The function yields column '{field.name}' as {series.dtype}; expected "
                f"{field.dataType.simpleString()}. {error}"
            ) from None
    return pa.Table.from_arrays(columns, schema.names)
