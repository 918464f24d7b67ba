"""Mask likely secrets. The patterns suit both Python's and Polars' regular expressions."""

import re

import polars as pl

MASK = "[masked]"
_TOKENS = (
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[A-Za-z0-9+/=\s:;,\\]*"
    r"|\b(?:sk|pk|rk)[-_](?:ant-|proj-|live_|test_|or-)[A-Za-z0-9_-]{4,}|\bsk-[A-Za-z0-9_-]{16,}"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|pypi-AgE|AIza)[A-Za-z0-9_-]{6,}|\b(?:hf|npm)_[A-Za-z0-9]{30,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{8,}|\beyJ[A-Za-z0-9_-]{10,}(?:\.[A-Za-z0-9_-]*){0,2}"
)
# The first group stays: it says what was masked.
_VALUES = (
    r"""((?i:password|passwd|secret|secret_?(?:access_?)?key|api[-_]?key|access[-_]?key|private[-_]?key|token)"""
    r"""\\?["']?[ \t]{0,3}[:=][ \t]{0,3}\\?["']?|--(?:password|token|api-key) )[^\s"'\\,;(){}<>]{8,}""",
    r"""((?:Bearer|Authorization: (?:Basic|token)) )[A-Za-z0-9._~+/=-]{8,}""",
    r"""(://[^\s:/@]{0,64}:)[^\s/@]{3,200}@""",
)


def mask(text: str) -> str:
    text = re.sub(_TOKENS, MASK, text)
    for pattern in _VALUES:
        text = re.sub(pattern, rf"\1{MASK}", text)
    return text


def masked(column: str) -> pl.Expr:
    expression = pl.col(column).str.replace_all(_TOKENS, MASK)
    for pattern in _VALUES:
        expression = expression.str.replace_all(pattern, f"${{1}}{MASK}")
    return expression
