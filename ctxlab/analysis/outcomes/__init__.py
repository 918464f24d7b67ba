"""Benchmark runs against their outcomes."""
