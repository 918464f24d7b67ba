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
    "summary": "compaction summaries and the stubs of cleared results",
    "unattributed": "input that no logged item explains",
}
SIGNAL = ("direct", "supporting")
NEEDED = ("overhead", "task")
NOISE = ("search", "diagnostic", "duplicate", "unrelated", "abandoned", "previous_episode")

# Signal under each reading, by the suffix of its columns: the rule's, direct files only, every file read.
SIGNAL_LABELS = {"": SIGNAL, "_low": ("direct",), "_high": (*SIGNAL, "unrelated")}
# The same by role. Reads of an abandoned file have the label `unrelated`.
SIGNAL_ROLES = SIGNAL_LABELS | {"_high": (*SIGNAL, "unrelated", "abandoned")}
