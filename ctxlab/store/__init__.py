"""Built sessions, kept on disk and built side by side."""
