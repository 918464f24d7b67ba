"""Frames in, Altair charts out. A function returns None when there is nothing to draw."""

VEGA_LITE = "application/vnd.vegalite.v5+json"  # the newest type that JupyterLab draws
