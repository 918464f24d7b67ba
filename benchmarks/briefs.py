"""Whether a brief made at a history's costliest pauses holds the agent's last message whole.

python -m benchmarks.briefs FOLDER [PAUSES]
"""

import sys
import tempfile
from itertools import islice
from pathlib import Path

import ctxlab
from ctxlab import analysis
from ctxlab.analysis.cache_misses import IDLE
from ctxlab.analysis.conversation import said
from ctxlab.live.handoff import BUDGET, handoff
from ctxlab.live.hook import MOST_CHARACTERS
from ctxlab.readers.io.files import open_text


def main(folder: str, most: str = "14") -> None:
    h, whole, longest = ctxlab.load_history(folder), 0, 0
    pauses = analysis.cache_misses(h).filter(cause=IDLE, thread="main").sort("extra_usd", descending=True)
    prompts = h.turns.join(h.items, on=["session_id", "item"]).select("session_id", "thread", "turn", "line")
    pauses = pauses.join(prompts, on=["session_id", "thread", "turn"], maintain_order="left")
    pauses = pauses.unique(["session_id", "turn"], keep="first", maintain_order=True).head(int(most))
    for key, line in pauses["session_id", "line"].iter_rows():
        with tempfile.TemporaryDirectory() as scratch, open_text(h.sources[key].path) as stream:
            (cut := Path(scratch, "cut.jsonl")).write_text("".join(islice(stream, line - 1)), errors="replace")
            s = ctxlab.load(cut)
            brief, last = handoff(s, BUDGET, MOST_CHARACTERS), said(s)["message"][-1].text
        whole, longest = whole + (last in brief), max(longest, len(brief))
        print(f"{key[:8]}, line {line}: a message of {len(last):,} characters is {'whole' if last in brief else 'cut'}")
    print(f"{whole} of {pauses.height} are whole; the longest brief has {longest:,} characters")


if __name__ == "__main__":
    main(*sys.argv[1:])
