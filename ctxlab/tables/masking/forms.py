"""Secrets that their own prefix, or their place in a URL, a header or a command, gives away."""

import re

from ctxlab.tables.masking.keys import MASK

_PREFIXES = (
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxb- xoxp- xoxa- xoxr- xoxs- xapp-1 pypi-AgE AIza ya29. GOCSPX-"
)
_PREFIXES += " whsec_ dckr_pat_ AGE-SECRET-KEY- sk-ant- sk-proj- sk-or- sk_live_ sk_test_ rk_live_ rk_test_ pk_live_"
_SHORT_PREFIXES = "hf_ npm_ gsk_ shpat_ dop_v1_ lin_api_ sbp_"  # these begin ordinary names too
_EDGE = r"(?<![A-Za-z0-9])"  # in ASCII, so that a key is also found straight after a word in another script
_WORD = r"""(?:"[^"$\n][^"\n]{0,200}"|'[^'\n]{1,200}'|[^\s"'$<-][^\s"']{2,200})"""
_LATER = r"\b[^\n|;]{0,200}? "  # in the same command


def _prefixed(prefixes: str, rest: str) -> tuple[str, str]:
    return prefixes.lower(), f"{_EDGE}()(?:{'|'.join(map(re.escape, prefixes.split()))}){rest}"


# The words, in lower case, without one of which a pattern cannot match; and the pattern, whose first group stays.
_FORMS = (
    _prefixed(_PREFIXES, r"[\w-]{4,}"),
    _prefixed(_SHORT_PREFIXES, "[A-Za-z0-9]{30,}"),
    _prefixed("sk-", r"[\w-]{16,}"),
    _prefixed("SG. hvs.", r"[\w.-]{22,}"),
    _prefixed("AKIA ASIA", "[A-Z0-9]{8,}"),
    _prefixed("eyJ", r"[\w-]{10,}(?:\.[\w-]*){0,2}"),
    # Up to the last @, unless it is a port; or to the end, where the text is cut.
    (
        "://",
        r"""(://[^\s:/@"']{0,64}:)(?!\d{1,5}(?:[/\s"',;)]|$)|\$\{|%s)(?:[^\s"']{3,200}(?=@[\w\[])|[^\s"'/]{4,200}\Z)""",
    ),
    ("hooks", r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]+"),
    (
        "bearer authorization",
        r"((?:Bearer|(?i:Authorization)\W{1,4}(?:Basic|[Tt]oken)) )(?=[\w.~+/-]*[\dA-Z=])[\w.~+/=-]{8,}",
    ),
    ("cookie:", r"""(?i)(Cookie: )[\w.-]+=[^\n"']+"""),
    ("mysql mariadb", rf"((?:mysql\w*|mariadb){_LATER}-p){_WORD}"),
    ("sshpass login redis-cli", rf"((?:(?:sshpass| login){_LATER}-p|redis-cli{_LATER}-a) ?){_WORD}"),
    ("curl", r"""(\s(?:-u|--user)[ =]?["']?[^\s:"'$]{1,64}:)[^\s"'$]{3,200}"""),
    ("-pass -token -key -secret", rf"(--(?:[a-z]+-)?(?:password|pass|token|api-key|secret) )(?![a-z]{{1,7}}\b){_WORD}"),
    ("identified password", r"(?i)((?:IDENTIFIED BY|PASSWORD) ')[^'\n]{3,200}"),
    ("password> secret> token> key>", r"(?i)(<\w{0,20}(?:password|secret|token|apikey)>)[^<\n$]{4,500}(?=</)"),
)
HINTS = tuple(hint for hints, _ in _FORMS for hint in hints.split())


def known_forms(text: str) -> str:
    lower = text.lower()
    for hints, pattern in _FORMS:
        if any(hint in lower for hint in hints.split()):
            text = re.sub(pattern, rf"\1{MASK}", text, flags=re.ASCII)
    return text
