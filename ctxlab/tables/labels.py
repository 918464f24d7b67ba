"""The labels that every token gets, in stacking order, and their groups."""

MEANINGS = {
    "overhead": "system prompt, tool definitions, instruction files, skills, hooks",
    "task": "this episode's prompts",
    "direct": "one copy of each line of the files that the episode changed",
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

# Signal is green, needed is blue, noise is warm, and the rest is grey or purple.
COLOURS = {
    "overhead": "#3f74b5",
    "task": "#8fc1ee",
    "direct": "#1b7f4b",
    "supporting": "#7fcb8f",
    "search": "#f3c84b",
    "diagnostic": "#e8892b",
    "duplicate": "#c23b33",
    "unrelated": "#ee9db5",
    UNJUDGED: "#59b7b7",
    "abandoned": "#7a3f2a",
    "previous_episode": "#d9c3a3",
    "narration": "#9a9a9a",
    "summary": "#8b6bb8",
    "unattributed": "#444444",
}
