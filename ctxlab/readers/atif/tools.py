"""Any agent may have made a trajectory, so its tools are those of all, with Gemini CLI's and OpenHands's."""

from ctxlab.readers.claude.tools import TOOLS as CLAUDE
from ctxlab.readers.codex.tools import TOOLS as CODEX
from ctxlab.readers.cursor.tools import TOOLS as CURSOR
from ctxlab.readers.hermes.tools import TOOLS as HERMES
from ctxlab.readers.openclaw.tools import TOOLS as OPENCLAW
from ctxlab.readers.opencode.tools import TOOLS as OPENCODE
from ctxlab.readers.tools import Tools

OTHERS = Tools(
    shells="run_shell_command execute_bash",
    edits="replace",
    editors="str_replace_editor str_replace_based_edit_tool file_editor",
    arguments={"old_str": "old_string", "new_str": "new_string", "file_text": "content"},
)
TOOLS = CLAUDE | CODEX | CURSOR | HERMES | OPENCLAW | OPENCODE | OTHERS
