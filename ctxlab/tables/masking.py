"""Mask likely secrets."""

import polars as pl

MASK = "[masked]"
_TOKENS = (
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[A-Za-z0-9+/=\s:;,\\]*"
    r"|\b(?:sk|pk|rk)[-_](?:ant-|proj-|live_|test_|or-)[A-Za-z0-9_-]{4,}|\bsk-[A-Za-z0-9_-]{16,}"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|pypi-AgE|AIza)[A-Za-z0-9_-]{6,}|\b(?:hf|npm)_[A-Za-z0-9]{30,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{8,}|\beyJ[A-Za-z0-9_-]{10,}(?:\.[A-Za-z0-9_-]*){0,2}"
).replace(r"\b", r"(?-u:\b)")  # in ASCII, so that a key is also found straight after a word in another script
# The first group stays: it says what was masked.
_VALUES = (
    r"""((?i:password|passwd|secret|secret_?(?:access_?)?key|api[-_]?key|access[-_]?key|private[-_]?key|token)"""
    r"""\\?["']?[ \t]{0,3}[:=][ \t]{0,3}\\?["']?|--(?:password|token|api-key) )[^\s"'\\,;(){}<>]{8,}""",
    r"""((?:Bearer|Authorization: (?:Basic|token)) )[A-Za-z0-9._~+/=-]{8,}""",
    r"""(://[^\s:/@]{0,64}:)[^\s/@]{3,200}@""",
)


def masked(column: str) -> pl.Expr:
    expression = pl.col(column).str.replace_all(_TOKENS, MASK)
    for pattern in _VALUES:
        expression = expression.str.replace_all(pattern, f"${{1}}{MASK}")
    return expression


def mask_all(texts: list[str]) -> list[str]:
    return pl.DataFrame({"text": texts}, schema={"text": pl.String}).select(masked("text"))["text"].to_list()


def mask(text: str) -> str:
    return mask_all([text])[0]
