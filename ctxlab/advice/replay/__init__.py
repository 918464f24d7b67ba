"""Replay the main thread under other context policies."""
