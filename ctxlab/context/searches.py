"""Which items already held the lines that a search printed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import repeat
from operator import attrgetter

from ctxlab.context.model import Item, Search

TELLING = 16  # characters; a shorter line, such as `return nil`, is in every file
REMARK_LINES = 3  # so few lines with no path or number are likely the tool's own, such as that it found nothing
# As grep prints a line: `path:12:text`, `path-12-text`, `path:text`, `12:text` or `12-text`. Or any other line.
_RESULT = re.compile(r"^(?:([^\s:]{1,300}\.\w{1,10})(?::\d+:|-\d+-|:)|(\d+)[:-])?(.*)", re.MULTILINE)
_key = attrgetter("key")


def _name(path: str) -> str:
    """A search prints paths from a folder that is not always known, so files are told apart by name."""
    return path.replace("\\", "/").rpartition("/")[2]


class Seen:
    """The latest item to bring each line, by the line's hash. Whether it is still in the window is known only later."""

    def __init__(self) -> None:
        self.anywhere: dict[int, Item] = {}
        self.by_file: dict[str, dict[int, Item]] = defaultdict(dict)
        self.unsent: list[tuple[Item, str, Iterable[str]]] = []
        self.indexed = 0  # items

    def _catch_up(self, items: list[Item], call: int) -> None:
        """Take in what this call was sent. The results of tools that ran beside a search were not yet held."""
        waiting, self.unsent = self.unsent, []
        while self.indexed < len(items) and (item := items[self.indexed]).first <= call:
            waiting += [(item, _name(p.file.path), map(_key, p.lines)) for p in item.parts if p.file is not None]
            self.indexed += 1
        for item, name, lines in sorted(waiting, key=lambda entry: entry[0].first):
            if item.first > call:
                self.unsent.append((item, name, lines))
                continue
            found = dict(zip(map(hash, lines), repeat(item)))
            self.anywhere.update(found)
            if name:
                self.by_file[name].update(found)

    def compare(self, item: Item, text: str, items: list[Item], call: int) -> None:
        """Add these results of the search that `call` asked for to `item.search`."""
        self._catch_up(items, call)
        by_path, listing = defaultdict(list), text.strip().count("\n") >= REMARK_LINES
        for path, number, line in _RESULT.findall(text):
            if len(line := line.strip()) >= TELLING and (path or number or listing):
                by_path[path].append(line)
        search = item.search = item.search or Search(Counter())
        for path, lines in by_path.items():
            known = self.by_file[_name(path)] if path else self.anywhere
            search.holders.update(map(known.get, map(hash, lines)))
            self.unsent.append((item, _name(path), lines))


def searched_lines(item: Item) -> tuple[int | None, int | None]:
    """How many telling lines a search printed, and how many of them the window that asked for it held."""
    if item.search is None or item.issuer is None or item.issuer.request.inherited:
        return None, None
    holders, call = item.search.holders, item.issuer.index
    return holders.total(), sum(n for holder, n in holders.items() if holder and holder.first <= call <= holder.last)
