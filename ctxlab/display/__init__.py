"""Escaped HTML, the explorer, and the sentences that the notebooks and the command line share."""
