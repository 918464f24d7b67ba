"""Private keys. A body is found by its long runs of base64, whatever a tool has put between them."""

import re

MASK = "[masked]"
_RUN = r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40,}+=*+"
# Where the text is cut: a shorter line, a checksum, or a part of the END line.
_CUT = r"(?:[^A-Za-z+/]{1,20}[A-Za-z0-9+/]{1,39}+(?:\\n|[\s;=-])*+(?:[A-Z -]{1,40}|\\|…)?\Z)"
BODY = re.compile(rf"{_RUN}(?:.{{1,150}}?{_RUN})*+{_CUT}?", re.DOTALL)
_BEGIN = re.compile(r"(?:-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-Lines: \d+)")
_END = re.compile(r"-{4,5} ?END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}")
_STUB = re.compile(rf"{_BEGIN.pattern}(?:\\[rn]|[\s;])[A-Za-z0-9+/=\s;:,\\→|-]{{1,300}}(?:{_END.pattern}|…?\Z)")
_HEADERS, _TRAILER = 500, 300  # how far the BEGIN and END lines may be from the long runs


def private_keys(text: str) -> str:
    """From BEGIN to END, or as much of that as the text has."""

    def masked(body: re.Match[str]) -> tuple[int, int] | None:
        begins = list(_BEGIN.finditer(text, max(body.start() - _HEADERS, 0), body.end()))
        end = _END.search(text, body.end(), body.end() + _TRAILER)
        if not (begins or end or _END.search(text, *body.span())):
            return None
        return min(begins[0].start(), body.start()) if begins else body.start(), end.end() if end else body.end()

    pieces, at = [], 0
    for start, end in filter(None, map(masked, BODY.finditer(text))):
        pieces += [text[at : max(start, at)], MASK]
        at = end
    return _STUB.sub(MASK, "".join([*pieces, text[at:]]))
