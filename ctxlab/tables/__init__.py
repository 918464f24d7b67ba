"""The tidy tables: their columns, labels and prices, and how they are masked and exported."""
