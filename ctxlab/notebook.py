"""What every notebook imports. Importing it sets Altair's theme and renderer."""

from ctxlab.charts import theme
from ctxlab.display.html import table
from ctxlab.display.sentences import caveats
from ctxlab.report.opening import open_history, open_session

__all__ = ["caveats", "open_history", "open_session", "table"]

theme.enable()
