"""Evidence that a file which was read, and not changed, was needed for an episode's edits."""

import posixpath
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cached_property
from math import sqrt
from typing import NamedTuple

from ctxlab.context.lines import File
from ctxlab.context.model import Episode, Part, Trace
from ctxlab.context.names import Index, compound, distinctive, stem, words

_TEST = re.compile(r"^test_|_test$|[._]spec$|\.test$|Tests?$")
_PATH = re.compile(r"[\w./-]+")
_CALLED_BACKWARDS = re.compile(r"[({]([\w.]+)")  # a search that starts from the bracket is far quicker
PROSE = (".md", ".txt", ".rst", ".html", ".log")
SHORT_WORD = 3
FEW_WORDS = 5  # added to each count of words, so that a one-line edit is not much like anything
MAX_DEFINERS = 2  # a name that more files define points to none of them
FAR = 50  # calls; a read with no edit after it counts as this far from one


class Evidence(NamedTuple):
    """What ties one file to the edits."""

    defined: list[str]  # names that it defines and the edits use
    borrowed: list[str]  # names that it uses, of those that a changed file defines and the edits hold
    shared: list[str]  # compound names in both it and the edits
    overlap: float  # the cosine of its set of words and the edits'
    module: str  # its name without the extension, if the edits hold that word
    partner: str  # the changed file of which it is the test or the subject
    importer: str  # a changed file that imports it
    imported: str  # a changed file that it imports
    named: list[str]  # where: "by the user", "by the agent"
    gap: int  # calls from a read of it to the next edit
    prose: bool
    test: bool


def _paths(text: str) -> set[str]:
    """The words that may name files."""
    dotted = " ".join(word for word in set(text.split()) if "." in word).replace("\\", "/")
    return {path.rstrip(".").rpartition("./")[2].lstrip("/") for path in _PATH.findall(dotted)}


def _spellings(file: File) -> set[str]:
    """Its path, and every ending of that down to its bare name."""
    steps = file.path.lstrip("/").split("/")
    return {"/".join(steps[n:]) for n in range(len(steps))} if "." in steps[-1] else set()


class Case:
    """What an episode changed and said, against which each other file is weighed.

    Whatever is known of the edits is kept in sets and dicts, to spare each file a pass over them.
    """

    def __init__(
        self,
        trace: Trace,
        episode: Episode,
        index: Index,
        held: dict[File, list[Part]],
        arrivals: dict[File, list[int]],
        direct: Collection[File],
    ) -> None:
        """`arrivals` has the calls at which the episode's own reads of each file entered the window."""
        self.trace, self.episode, self.held, self.arrivals, self.direct = trace, episode, held, arrivals, direct
        kept = [(c.index, e.change) for c in episode.calls for e in c.edits if e.outcome == "kept" and e.file in direct]
        self.edit_calls = [call for call, _ in kept]
        self.edited = "\n".join([line.key for _, made in kept if made for line in (*made.added, *made.removed)])
        self.words = words(self.edited)
        self.used = {word for word in self.words if len(word) > SHORT_WORD and not word[0].isdigit()}
        self.names = {file: list(map(index.names, parts)) for file, parts in held.items()}
        self.defined = {
            file: set().union(*(one.defined & self.used for one in names)) for file, names in self.names.items()
        }
        self.own = set().union(*(self.defined[file] for file in direct if file in held))
        self.definers = Counter(name for names in self.defined.values() for name in names)
        self.stems = {stem(file): file.name for file in direct}
        self.subjects: dict[str, list[str]] = defaultdict(list)
        for module in self.stems:
            self.subjects[_TEST.sub("", module)].append(module)

    @cached_property
    def lowered(self) -> set[str]:
        return set(map(str.lower, self.words))

    @cached_property
    def called(self) -> set[str]:
        return {name[::-1] for name in set(_CALLED_BACKWARDS.findall(self.edited[::-1]))}

    @cached_property
    def importers(self) -> dict[str, str]:
        return {module: file.name for file in self.direct for module in self._imports(file)}

    @cached_property
    def mentions(self) -> dict[str, set[str]]:
        """The paths named in each place, but for those that may mean a changed file."""
        calls = self.episode.calls
        prompts = self.trace.prompts[calls[0].turn - 1 : calls[-1].turn]
        texts = {
            "by the user": " ".join(prompt.mentions for prompt in prompts if prompt),
            "by the agent": " ".join(item.mentions for call in calls for item in call.answer),
        }
        changed = set().union(*map(_spellings, self.direct))
        return {where: _paths(text) - changed for where, text in texts.items()}

    def _imports(self, file: File) -> set[str]:
        return set().union(*(one.imported for one in self.names.get(file, ())))

    def definitions(self, file: File) -> list[str]:
        """A plain word counts only if called bare or through its module: any object may have a `close`."""
        names = [name for name in self.defined[file] - self.own if self.definers[name] <= MAX_DEFINERS]
        if not names:
            return []
        ways = "", f"{stem(file)}.", f"{posixpath.basename(posixpath.dirname(file.name))}."
        return sorted(name for name in names if distinctive(name) or any(way + name in self.called for way in ways))

    def _edits_mention(self, module: str) -> bool:
        pieces = words(module.lower())  # several, in a name such as `price-list`
        return len(module) > SHORT_WORD and pieces <= self.lowered and (len(pieces) == 1 or module in self.edited)

    def _gap(self, arrival: int) -> int:
        following = bisect_left(self.edit_calls, arrival)
        return min(self.edit_calls[following] - arrival, FAR) if following < len(self.edit_calls) else FAR

    def evidence(self, file: File) -> Evidence:
        """For a file that the episode itself read."""
        module, spellings = stem(file), _spellings(file)
        vocabulary = words(" ".join({line.key for part in self.held[file] for line in part.lines}))
        shared = vocabulary & self.used
        namesake = module in self.stems  # then its name more likely means the changed file
        partners = (self.stems[other] for other in self.subjects.get(_TEST.sub("", module), ()) if other != module)
        return Evidence(
            defined=self.definitions(file),
            borrowed=sorted(filter(distinctive, shared & self.own)),
            shared=sorted(filter(compound, shared)),
            overlap=len(shared) / sqrt((len(vocabulary) + FEW_WORDS) * (len(self.used) + FEW_WORDS)),
            module=module if not namesake and self._edits_mention(module) else "",
            partner=next(partners, ""),
            importer="" if namesake else self.importers.get(module, ""),
            imported=min((self.stems[name] for name in self._imports(file) if name in self.stems), default=""),
            named=[where for where, paths in self.mentions.items() if not paths.isdisjoint(spellings)],
            gap=min(map(self._gap, self.arrivals[file])),
            prose=file.name.lower().endswith(PROSE),
            test=bool(_TEST.search(module)),
        )
