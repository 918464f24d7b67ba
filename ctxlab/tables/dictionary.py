"""The data dictionary, from the declarations in schema.py: `python -m ctxlab.tables.dictionary docs/tables.md`."""

import sys
from collections.abc import Iterable
from pathlib import Path

from ctxlab.tables.columns import Column
from ctxlab.tables.schema import CALL, EPISODE, ITEM, LABEL, LINE, PATH, RATIOS, TABLES, THREAD, TURN

OPENING = """# Tables

`make docs` generates this page from `ctxlab/tables/schema.py`.

Each table is a Polars frame and an attribute of a `Session` or a `History`; `to_pandas("items")` gives it as pandas.
Every table also has `session_id`, which belongs in every join across a history. Null means unknown.

Begin with three: `calls` is what was paid for, `items` is what those calls sent, and `labels` is what it was for.

```mermaid
erDiagram
    sessions ||--|{ threads : session_id
    threads ||--|{ turns : thread
    turns ||--o{ calls : turn
    calls }|--|{ items : "first_call to last_call"
    items ||--o{ labels : item
    items ||--o{ spans : item
    calls ||--|{ composition : call
    episodes ||--|{ calls : episode
    episodes ||--o{ files : episode
    episodes ||--o{ commits : episode
    commits ||--o{ commit_files : "call, sha"
```
"""
SHARED = (THREAD, CALL, TURN, EPISODE, ITEM, LABEL, PATH, LINE, *RATIOS)


def _described(columns: Iterable[Column]) -> list[str]:
    rows = (f"| `{column.name}` | {column.type.base_type()} | {column.meaning} |" for column in columns)
    return ["", "| Column | Type | Meaning |", "|---|---|---|", *rows]


def data_dictionary() -> str:
    lines = [OPENING, "| Table | One row is |", "|---|---|"]
    lines += [f"| [`{name}`](#{name}) | {table.meaning} |" for name, table in TABLES.items()]
    lines += ["", "## Columns that several tables share", *_described(SHARED)]
    for name, table in TABLES.items():
        shared = ", ".join(f"`{column.name}`" for column in table.columns if column in SHARED)
        lines += ["", f"## {name}", *(["", f"Shared: {shared}."] if shared else [])]
        lines += _described(column for column in table.columns if column not in SHARED)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(data_dictionary(), encoding="utf-8")
