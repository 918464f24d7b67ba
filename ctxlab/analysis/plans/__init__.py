"""What to change: the levers that each agent has, the choice among them, and whether a change worked."""
