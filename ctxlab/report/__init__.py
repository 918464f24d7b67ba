"""What the notebooks show, and the one page that papermill and nbconvert make of them."""
