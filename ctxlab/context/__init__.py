"""Which items were in which window and how large they were; line identity; episodes; roles; labels."""
