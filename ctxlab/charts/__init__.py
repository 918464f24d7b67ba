"""The charts that are long or used twice, and the labels' colours. Importing this sets Altair's theme and renderer.

Only the names in `__all__` are public; the submodules are not.
"""

from ctxlab.charts import theme
from ctxlab.charts.figures import bars, bill, trade_offs
from ctxlab.charts.stacks import stacked_window
from ctxlab.charts.theme import label_colour
from ctxlab.tables.labels import COLOURS

__all__ = ["COLOURS", "bars", "bill", "label_colour", "stacked_window", "trade_offs"]

theme.enable()
