"""What every notebook imports. Importing it sets Altair's theme and renderer."""

from ctxlab.charts import theme
from ctxlab.report.display import table
from ctxlab.report.opening import open_history, open_session
from ctxlab.report.prose.overview import caveats

__all__ = ["caveats", "open_history", "open_session", "table"]

theme.enable()
