"""Files, JSON records and SQLite rows, whichever agent wrote them."""
