"""What the notebooks show, and the one page that the report makes of them."""

# JupyterLab installs these, and jsonschema then spends seconds loading them for checks that we never use.
FORMAT_CHECKERS = ("rfc3987_syntax", "rfc3986_validator", "isoduration")
