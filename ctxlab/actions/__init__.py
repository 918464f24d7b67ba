"""What a tool call did: the steps of a command, the lines that it read, its edits and its commits."""
