"""What to do now: the status of a running session, the brief for the next, and the hooks that bring them."""
