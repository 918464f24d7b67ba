"""The data dictionary, from the declarations in schema.py: `python -m ctxlab.tables.dictionary docs/tables.md`."""

import sys
from pathlib import Path

from ctxlab.tables.schema import TABLES

OPENING = """# Tables

`make docs` generates this page from `ctxlab/tables/schema.py`.

Each table is a Polars frame and an attribute of a `Session` or a `History`; `to_pandas("items")` gives it as pandas.
Every table also has `session_id`, which belongs in every join across a history. Null means unknown.
"""


def data_dictionary() -> str:
    lines = [OPENING, "| Table | One row is |", "|---|---|"]
    lines += [f"| [`{name}`](#{name}) | {table.meaning} |" for name, table in TABLES.items()]
    for name, table in TABLES.items():
        lines += ["", f"## {name}", "", "| Column | Type | Meaning |", "|---|---|---|"]
        lines += [f"| `{column.name}` | {column.type.base_type()} | {column.meaning} |" for column in table.columns]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(data_dictionary(), encoding="utf-8")
