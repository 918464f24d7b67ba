"""What the notebooks show, and the one page that the report makes of them."""
