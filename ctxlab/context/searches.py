"""Which items already held the lines that a search printed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import attrgetter

from ctxlab.context.model import Item, Part, Search

TELLING = 16  # characters; a shorter line, such as `return nil`, is in every file
REMARK_LINES = 3  # so few lines with no path or number are likely the tool's own, such as that it found nothing
# As grep prints a line: `path:12:text`, `path-12-text`, `path:text`, `12:text` or `12-text`. Or any other line.
_RESULT = re.compile(r"^(?:([^\s:]{1,300}\.\w{1,10})(?::\d+:|-\d+-|:)|(\d+)[:-])?(.*)", re.MULTILINE)
_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]+\.\w{1,10}\b")
_key = attrgetter("key")


def _name(path: str) -> str:
    """A search prints paths from a folder that is not always known, so files are told apart by name."""
    return path.replace("\\", "/").rpartition("/")[2]


class _Index:
    """The latest item to bring each line. Most lines are never looked up, so they are entered only on demand."""

    def __init__(self) -> None:
        self.latest: dict[str, Item] = {}
        self.waiting: list[tuple[Item, Sequence[str] | Part]] = []

    def holders(self, lines: list[str]) -> Iterator[Item | None]:
        for item, brought in self.waiting:
            self.latest.update(zip(map(_key, brought.lines) if isinstance(brought, Part) else brought, repeat(item)))
        self.waiting.clear()
        return map(self.latest.get, lines)


class Seen:
    """The lines that reads, edits and searches have brought. Whether they are still held is known only later."""

    def __init__(self) -> None:
        self.by_file: dict[str, _Index] = defaultdict(_Index)  # under "", results of no known file
        self.results: dict[Item, list[tuple[str, list[str]]]] = {}  # of searches that have not been sent yet
        self.taken = 0  # items

    def _catch_up(self, items: list[Item], call: int) -> None:
        """Take in what this call was sent. The results of tools that ran beside a search were not yet held."""
        while self.taken < len(items) and (item := items[self.taken]).first <= call:
            self.taken += 1
            for part in item.parts:
                if part.file is not None:
                    self.by_file[_name(part.file.path)].waiting.append((item, part))
            for name, lines in self.results.pop(item, ()):
                self.by_file[name].waiting.append((item, lines))

    def compare(self, item: Item, text: str, items: list[Item], call: int) -> None:
        """Add these results of the search that `call` asked for to `item.search`."""
        self._catch_up(items, call)
        by_path, listing = defaultdict(list), text.strip().count("\n") >= REMARK_LINES
        for path, number, line in _RESULT.findall(text):
            if len(line := line.strip()) >= TELLING and (path or number or listing):
                by_path[path].append(line)
        search = item.search = item.search or Search(Counter())
        for path, lines in by_path.items():
            # A search of one file does not print its name, so try those in the command.
            names = [_name(path)] if path else [*dict.fromkeys(_FILE_NAME.findall(item.title)), ""]
            candidates = zip(*(self.by_file[name].holders(lines) for name in names), strict=True)
            search.holders.update(next(filter(None, holders), None) for holders in candidates)
            self.results.setdefault(item, []).extend((name, lines) for name in names)


def searched_lines(item: Item) -> tuple[int | None, int | None]:
    """How many telling lines a search printed, and how many of them the window that asked for it held."""
    if item.search is None or item.issuer is None or item.issuer.request.inherited:
        return None, None
    holders, call = item.search.holders, item.issuer.index
    return holders.total(), sum(n for holder, n in holders.items() if holder and holder.first <= call <= holder.last)
