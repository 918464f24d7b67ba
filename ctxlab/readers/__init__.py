"""Transcript files to neutral events. Only this package knows the agents' formats; `registry` lists them."""
