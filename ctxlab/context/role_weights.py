"""The weights of the model in verdicts.py. benchmarks/fit_roles.py writes this file."""

INTERCEPT = -0.79
WEIGHTS = {
    "defines": 1.089,
    "borrows": 0.809,
    "shares": 0.32,
    "overlap": 4.869,
    "module": 0.96,
    "named": 0.149,
    "gap": -0.304,
    "prose": -0.712,
    "test": -0.887,
}
