"""The labels that every token gets, in stacking order, and their groups."""

MEANINGS = {
    "overhead": "system prompt, tool definitions, instruction files, skills, hooks",
    "task": "the prompts behind this commit",
    "direct": "one copy of each line of the files that the commit changed",
    "supporting": "one copy of each line of the files needed to make that change",
    "search": "searches, listings and web lookups",
    "diagnostic": "tests, builds, stack traces, git status and other command output",
    "duplicate": "a further copy of lines already in the window",
    "unrelated": "reads of files that the commit did not need",
    "abandoned": "failed or reverted edits, and overwritten versions of lines",
    "previous_episode": "what earlier commits left behind",
    "narration": "reasoning, messages and call arguments",
    "summary": "compaction summaries, what came back with them, and the stubs of cleared results",
    "unattributed": "input that no logged item explains",
}
SIGNAL = ("direct", "supporting")
NEEDED = ("overhead", "task")
NOISE = ("search", "diagnostic", "duplicate", "unrelated", "abandoned", "previous_episode")
UNJUDGED = "read, not judged"  # how charts show `unrelated` in an episode with no edits

# Signal under each reading, by the suffix of its columns: the rule's, direct files only, every file read.
SIGNAL_LABELS = {"": SIGNAL, "_low": ("direct",), "_high": (*SIGNAL, "unrelated")}
# The same by role. Reads of an abandoned file have the label `unrelated`.
SIGNAL_ROLES = SIGNAL_LABELS | {"_high": (*SIGNAL, "unrelated", "abandoned")}

# What pages call them.
NAMES = {
    "overhead": "system and tools",
    "task": "your prompts",
    "direct": "changed files",
    "supporting": "supporting files",
    "search": "searches",
    "diagnostic": "command output",
    "duplicate": "duplicate lines",
    "unrelated": "unrelated files",
    UNJUDGED: UNJUDGED,
    "abandoned": "replaced lines",
    "previous_episode": "earlier commits",
    "narration": "model's words",
    "summary": "summaries",
    "unattributed": "unexplained",
}
# Signal is blue, noise is warm, and the rest is grey or purple. A test holds them apart under red-green blindness.
COLOURS = {
    "overhead": "#8894ad",
    "task": "#5c3a9d",
    "direct": "#0064db",
    "supporting": "#83beff",
    "search": "#f4de48",
    "diagnostic": "#e58e29",
    "duplicate": "#b5401f",
    "unrelated": "#ffbfb6",
    UNJUDGED: "#bae2ef",
    "abandoned": "#6d3f34",
    "previous_episode": "#f1db99",
    "narration": "#96938a",
    "summary": "#986cc8",
    "unattributed": "#555a66",
}
