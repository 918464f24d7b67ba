"""The weights of the model in verdicts.py. benchmarks/fit_roles.py writes this file."""

INTERCEPT = -0.906
WEIGHTS = {
    "defines": 1.093,
    "borrows": 0.964,
    "shares": 0.322,
    "overlap": 5.284,
    "module": 0.983,
    "named": 0.121,
    "gap": -0.268,
    "prose": -0.699,
    "test": -0.856,
}
