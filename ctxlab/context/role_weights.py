"""The weights of the model in verdicts.py. benchmarks/fit_roles.py writes this file."""

INTERCEPT = -0.738
WEIGHTS = {
    "defines": 1.082,
    "borrows": 0.795,
    "shares": 0.315,
    "overlap": 4.99,
    "module": 0.831,
    "named": 0.198,
    "gap": -0.312,
    "prose": -0.754,
    "test": -0.925,
}
