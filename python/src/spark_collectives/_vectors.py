"""Passes MLlib's vectors through Spark's Arrow writer at full speed.

A dense vector has null for its indices. Spark 4 measures its Arrow batch after every row, which
walks over all null arrays since the last other one: 10 s for a million dense vectors. So those
indices travel as empty arrays.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa


def is_mllib_vector(kind: Any) -> bool:
    """Whether a type of Spark's is the vector of ml or of mllib."""
    return type(kind).__name__ == "VectorUDT"


def with_empty_indices(column: str) -> str:
    """SQL for a column that holds a vector's struct."""
    fields = f"{column}.type, {column}.size, coalesce({column}.indices, array()) AS indices"
    return f"if({column} IS NULL, NULL, struct({fields}, {column}.values)) AS {column}"


def with_null_indices(vectors: pa.StructArray) -> pa.StructArray:
    """Undoes :func:`with_empty_indices`."""
    import pyarrow as pa
    import pyarrow.compute as pc

    kind, size, indices, values = (vectors.field(i) for i in range(4))
    null = pa.scalar(None, indices.type)
    indices = pc.if_else(size.is_null(), null, indices)  # type: ignore[attr-defined, unused-ignore]
    fields = [field.with_nullable(field.name != "type") for field in vectors.type]
    columns = [kind.fill_null(0), size, indices, values]
    return pa.StructArray.from_arrays(columns, fields=fields, mask=vectors.is_null())
