"""Write the default sample, and the five calls of start_here: `python -m tools.shop_story`.

Both are made-up Codex sessions on the files of the samples' repository. Their usage is the count of what they hold.
"""

import gzip
import json
import re
import subprocess
import tempfile
from pathlib import Path

from ctxlab.locations import DEFAULT_SAMPLE, FIVE_CALLS, SAMPLES
from tests.scripts import Codex, text_of

Files = dict[str, list[str]]
# Each is a prompt, the module to change, and a word to search for.
TASKS = [
    ("Percent coupons above 100 make totals negative. Cap them.", "pricing", "discount"),
    ("The cart accepts more of an item than is in stock. Reject that.", "cart", "quantity"),
    ("Rounding differs between the cart and the invoice by a cent. Find out why.", "money", "round"),
    ("Reserved stock is never released when an order is cancelled.", "inventory", "stock"),
    ("The monthly report counts refunds as sales. Leave them out.", "reports", "total"),
    ("Shipping should be free from 60.00, after discounts.", "pricing", "shipping"),
    ("An empty cart raises at checkout. It should total zero.", "cart", "total"),
    ("Amounts in yen get two decimals. They should have none.", "money", "Decimal"),
    ("Warn when stock falls below the reorder level.", "inventory", "sku"),
    ("The report's rows should be sorted by revenue.", "reports", "sorted"),
]
AFTER_A_NIGHT, AFTER_A_COMPACTION = 5, 8


def shop() -> Files:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "-q", str(SAMPLES / "codex/repo.bundle"), folder], check=True)
        return {f"shop/{path.name}": path.read_text().splitlines() for path in sorted(Path(folder).glob("shop/*.py"))}


def search(log: Codex, files: Files, word: str, most: int = 80) -> None:
    found = [f"{path}:{n}:{line}" for path in files for n, line in enumerate(files[path], 1) if word in line]
    log.run(f"rg -n {word} shop | head -{most}", text_of(found[:most]))


def tests(files: Files, failing: str = "") -> str:
    names = [(Path(path).stem, name) for path in files for name in re.findall(r"def (\w+)", text_of(files[path]))]
    lines = [f"tests/test_{module}.py::test_{name} PASSED" for module, name in names]
    failure = [f"tests/test_{failing}.py::test_reported_case FAILED", "1 failed"] if failing else []
    return text_of([*lines, *failure, f"{len(names)} passed"])


def change(log: Codex, files: Files, path: str, nth: int) -> None:
    lines = files[path]
    at = [n for n, line in enumerate(lines) if line.startswith("    return ")][nth]
    new = [lines[at].replace("return ", "result = ", 1), "    return checked(result)"]
    log.edit(path, lines[at : at + 1], new, lines[at - 2 : at])
    lines[at : at + 1] = new


def commit(log: Codex, path: str, subject: str) -> None:
    report = f"[main {log.total * 7919 % 16**7:07x}] {subject}\n 1 file changed, 2 insertions(+), 1 deletion(-)\n"
    log.run(f'git add {path} && git commit -m "{subject}"', report)


def story() -> Codex:
    log, files = Codex(overhead=14_000, limit=258_400, id="made-up-shop"), shop()
    for n, (prompt, module, word) in enumerate(TASKS):
        path, other = f"shop/{module}.py", f"shop/{TASKS[n - 2][1]}.py"
        if n == AFTER_A_NIGHT:
            log.idle(26 * 60)
        if n == AFTER_A_COMPACTION:
            summary = "Eight fixes to prices, the cart, stock and reports are committed. The tests pass."
            log.say(summary).compact(f"Another language model started to solve this problem. {summary}")
            log.cached = log.overhead
        search(log.prompt(prompt), files, word)
        for name in dict.fromkeys([path, "shop/money.py", other, "shop/reports.py"]):
            log.read(name, files[name])
        log.run("pytest -v", tests(files, module), code=1).read(path, files[path], 1, 120)
        change(log, files, path, n // 4)
        log.run("pytest -v", tests(files)).run("git status --short", f" M {path}\n")
        commit(log, path, f"Fix {word} in {module}")
        log.say(f"The cause was in {path}. It is fixed and committed, and the tests pass.")
    return log


def five_calls() -> Codex:
    log, files = Codex(overhead=2000, limit=258_400, id="five-calls"), shop()
    search(log.prompt("Where are discounts applied?"), files, "discount", 12)
    both = files["shop/pricing.py"][:60] + files["shop/reports.py"][:40]
    log.run("sed -n '1,60p' shop/pricing.py; sed -n '1,40p' shop/reports.py", text_of(both))
    change(log.say("In shop/pricing.py.").prompt("Check the result, and commit."), files, "shop/pricing.py", 0)
    commit(log, "shop/pricing.py", "Check discounts")
    return log


if __name__ == "__main__":
    lines = "".join(f"{json.dumps(record)}\n" for record in story().records)
    DEFAULT_SAMPLE.write_bytes(gzip.compress(lines.encode(), mtime=0))
    five_calls().save(FIVE_CALLS.parent, FIVE_CALLS.name)
