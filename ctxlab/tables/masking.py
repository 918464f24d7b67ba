"""Secrets that the text itself gives away: by their form, their name, or their place in a URL, a header or a command.

What came out of a file of secrets is decided elsewhere, in `context/secrets.py`. Every pattern here is bounded, so
that the time is linear in the text.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

MASK = "[masked]"
Span = tuple[int, int]
Text = TypeVar("Text", str, str | None)

# What a value looks like.

_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_WORDS_AND_NUMBERS = re.compile(r"(?:[A-Z]?[a-z]{2,}+\d{0,4}+)(?:[A-Z][a-z]{2,}+\d{0,4}+)*+|[\dTZ]+")
# A commit's hash, a UUID, or a lock file's hash.
IDENTIFIER = re.compile(
    r"[0-9a-f]{7,12}|[0-9a-f]{40}|(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})|(?:sha\d{1,3}[-:]|h1:)\S+"
)


def is_random(value: str) -> bool:
    """Whether a machine seems to have made it, or a part of it: unlike `postgres15` or `parseHtml5Document`."""
    for run in _RUN.findall(value):
        numbers, flips = len(re.findall(r"\d+", run)), len(re.findall("[a-z][A-Z]|[A-Z]{2}[a-z]", run))
        mixed = numbers > 1 or (numbers == 1 and (len(run) >= 16 or re.fullmatch("[0-9a-f]+", run)))
        if (mixed or (len(run) >= 16 and flips > len(run) / 5)) and not _WORDS_AND_NUMBERS.fullmatch(run):
            return True
    return False


def is_password(value: str) -> bool:
    """Whether it mixes letters, digits and signs as people do in a password."""
    kinds = sum(bool(re.search(kind, value)) for kind in ("[A-Z]", "[a-z]", r"\d", "[!@#%^&*]"))
    return len(value) >= 8 and bool(re.fullmatch(r"[\w!@#$%^&*-]+", value)) and kinds >= 3


# What a name says. One of these words anywhere marks a secret:
_STRONG = {"password", "passwd", "passphrase", "secret", "secrets", "apikey", "accesskey", "secretkey", "privatekey"}
# One of these at its end may:
_WEAK = {"token", "pass", "pwd", "pw", "key", "keys", "credential", "credentials", "salt", "auth", "pat", "sig"}
_WEAK |= {"signature", "authtoken"}
_OF_A_SECRET = {"api", "access", "private", "signing", "encryption", "account", "app", "master", "client", "license"}
_OF_NO_SECRET = {"primary", "foreign", "sort", "cache", "partition", "public", "storage", "query", "page", "pad", "eos"}
_OF_NO_SECRET |= {"idempotency"}
# And one of these at its end makes it something about a secret, or no secret at all.
_ABOUT = {"file", "path", "dir", "name", "id", "url", "uri", "length", "len", "type", "field", "env", "var", "count"}
_ABOUT |= {"label", "header", "required", "enabled", "error", "ref", "arn", "prompt", "policy", "input", "pattern"}
_ABOUT |= {"sha", "commit", "revision", "version", "host", "hostname", "image", "digest", "uid", "uuid"}
_NAME_HINTS = ("pass", "pw", "secret", "token", "key", "credential", "salt", "auth", "_pat", "sig")


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)] or [""]


def names_no_secret(name: str) -> bool:
    """As `GIT_COMMIT` or `PASSWORD_FILE`."""
    return _words(name)[-1] in _ABOUT or name in ("PWD", "OLDPWD")


def names_a_secret(name: str) -> bool:
    """As `DEPLOY_TOKEN` or `--client-secret`."""
    words = _words(name)
    marked = _STRONG & set(words) or (words[-1] in _WEAK and not _OF_NO_SECRET & set(words))
    return bool(marked or words[-1].endswith(("password", "passwd"))) and not names_no_secret(name)


# Values with a secret's name, told apart from code that only handles one.

_ASSIGNMENT = re.compile(
    rf"""
    (?<![\w.-]) (?=[\w.-]{{0,60}}?(?i:{"|".join(_NAME_HINTS)})) (?P<name> [\w.-]{{2,80}}+ )
    (?P<between> \\?["']? \]? (?: :\ ?(?:str|[sS]tring)(?=\ =) )?
        [ \t]*+ (?: := | => | =(?![=~]) | :(?![:/]) ) [ \t]*+ )
    (?= (?P<quote> \\?["'`] ) (?P<quoted> [^\n]{{0,2000}}? ) (?=(?P=quote)|$)
      | (?P<bare> (?:(?!\\n|&\w+=)\S){{1,2000}}+ ) )
    """,
    re.MULTILINE | re.VERBOSE,
)
_REFERENCE = re.compile(r"\$[{(]|\\?\$[A-Z_]+\W*$|[A-Z]+(_[A-Z]+)+$|workspace:|\{\{|\{\w+\}$|<\w|%[s(]|\[masked\]")
_CODE = re.compile(
    r"""
      [&*!]? [A-Za-z_]\w* (?: (?:\??\.|::|->) [A-Za-z_]\w* )* [(\[<]    # a call or an index
    | [&*]? [A-Za-z_]+ (?:\d[A-Za-z_]+)? (?: \.[A-Za-z_]\w* )+ \W*$                    # an attribute
    | \w+::[\w<] | \d+[:}-]                                            # a path in code, or a search's line number
    | &?[(\[{|>] | [A-Za-z_]+[,;)}]                                     # a bracket, or an argument
    | (?i: str|string|none|null|nil|true|false|undefined|int|bool|bytes|text|any|await|async|new|lambda|\d{1,5} ) \W*$
    """,
    re.VERBOSE,
)


def _is_secret(name: str, between: str, value: str, quoted: bool) -> bool:
    if not names_a_secret(name) or name + between == "PASS: " or _REFERENCE.match(value):
        return False
    if name.lower() == "pwd" and value.startswith("/"):
        return False
    words = _words(name)
    setting = between == "=" and not name.islower()  # as in a shell, a .env file or a connection string
    strong = bool(_STRONG & set(words)) or words[-1].endswith(("password", "passwd"))
    if len(words) > 1:
        strong |= (name.isupper() and setting) or words[-2] in _OF_A_SECRET or words[-1] in ("pass", "pwd")
    has_digit = bool(re.search(r"\d", value))
    if not strong:  # the value must look made by a machine
        vague = words[-1] in ("key", "keys", "sig", "signature")
        if (
            len(value) < (16 if vague else 8)
            or " " in value
            or (vague and (IDENTIFIER.fullmatch(value) or not is_random(value)))
        ):
            return False
        return has_digit and (quoted or not _CODE.match(value))
    if quoted or setting:
        return (
            len(value) >= 3
            and value.lower() not in ("true", "false")
            and not (between.strip() == "=>" and " " in value)
        )
    a_name = value.isidentifier() and not has_digit and ("=" in between or words[-1] in value.lower())
    return len(value) >= 4 and not (a_name or _CODE.match(value))


def _assignments(text: str) -> Iterator[Span]:
    for found in _ASSIGNMENT.finditer(text):
        part = "quoted" if found["quote"] else "bare"
        # In "Secrets: never commit them", the words after the colon are a sentence.
        prose = (
            part == "bare" and re.compile(r"[A-Za-z']+,? [a-z]").match(text, found.end()) and ":" in found["between"]
        )
        if not prose and _is_secret(found["name"], found["between"], found[part], part == "quoted"):
            yield found.span(part)


_FOLLOWING = re.compile(
    rf"""
    (?<![\w.-]) (?=[\w.-]{{0,60}}?(?i:{"|".join(_NAME_HINTS)})) (?P<name> [\w.-]{{3,80}}+ ) ["'`*]{{0,2}}
    (?= (?:\ (?:is|was|to|now|--?[a-z]+)){{0,2}} :? [ \t]{{1,40}} ["'`]? (?P<value> [\w+/=.~!@\#%^*-]{{8,500}}+ ) )
    """,
    re.VERBOSE,
)


def _following(text: str) -> Iterator[Span]:
    """As in `set aws_secret_access_key VALUE`, or "the token is VALUE"."""
    for found in _FOLLOWING.finditer(text):
        name, value = found["name"], found["value"].rstrip(".")
        if not names_a_secret(name) or not is_random(value) or re.search(r"\.[a-z]{1,5}$|^[.~]?/", value):
            continue
        # After a mere word, a UUID or a hash is likelier to be just that.
        setting = name.startswith("--") or "_" in name or name[1:] != name[1:].lower()
        vague = (
            name.lower() in ("key", "keys", "sig", "signature")
            and " is" not in text[found.end() : found.start("value")]
        )
        if setting or not (vague or IDENTIFIER.fullmatch(value)):
            yield found.start("value"), found.start("value") + len(value)


# Known forms.

_PREFIXES = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxb- xoxp- xoxa- xoxr- xoxs- xapp-1 pypi-AgE AIza ya29."
_PREFIXES += " GOCSPX- whsec_ dckr_pat_ AGE-SECRET-KEY- sk-ant- sk-proj- sk-or- sk_live_ sk_test_ rk_live_ rk_test_"
_PREFIXES += " pk_live_"
_SHORT_PREFIXES = "hf_ npm_ gsk_ shpat_ dop_v1_ lin_api_ sbp_"  # these begin ordinary names too
_EDGE = r"(?<![A-Za-z0-9])"  # in ASCII, so that a key is also found straight after a word in another script
_WORD = r"""(?:"[^"$\n][^"\n]{0,200}"|'[^'\n]{1,200}'|[^\s"'$<-][^\s"']{2,200})"""
_LATER = r"\b[^\n|;]{0,200}? "  # in the same command
_TOKEN = r"(?=[\w-]{0,100}\d)[\w-]{16,500}"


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
    ("://", rf"(://){_TOKEN}(?=(?::[\w-]{{0,20}})?@[\w\[])"),
    ("hook", r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]+"),
    ("hook", rf"(://\S{{0,100}}?(?:hooks?[./]\S{{0,60}}?|hooks?)/){_TOKEN}(?![\w./-])"),
    ("/bot", r"(/bot)\d{6,12}:[\w-]{20,}"),
    ("code= jwt=", rf"([?&](?:code|jwt)=){_TOKEN}"),
    (
        "bearer authorization",
        r"((?:Bearer|(?i:Authorization\W{1,4}(?:Basic|Bearer|Token|Bot|ApiKey))) )(?=[\w.~+/-]*[\dA-Z=])[\w.~+/=-]{8,}",
    ),
    ("authorization", rf"(?i)(Authorization\W{{1,4}}){_TOKEN}"),
    ("cookie", r"""(?i)(Cookie: |--cookie ["']?)[\w.-]+=[^\n"']+"""),
    ("mysql mariadb", rf"((?:mysql\w*|mariadb){_LATER}-p){_WORD}"),
    (
        "sshpass login redis-cli mongo",
        rf"((?:(?:sshpass| login|mongo(?:sh|dump)){_LATER}-p|redis-cli{_LATER}-a) ?){_WORD}",
    ),
    ("curl", r"""(\s(?:-u|--user)[ =]?["']?[^\s:"'$]{1,64}:)[^\s"'$]{3,200}"""),
    ("curl", rf"""(\s(?:-u|--user)[ =]?["']?){_TOKEN}(?=:)"""),
    ("-pass -token -key -secret", rf"(--(?:[a-z]+-)?(?:password|pass|token|api-key|secret) )(?![a-z]{{1,7}}\b){_WORD}"),
    ("identified password", r"(?i)((?:IDENTIFIED BY|PASSWORD) ')[^'\n]{3,200}"),
    ("password> secret> token> key>", r"(?i)(<\w{0,20}(?:password|secret|token|apikey)>)[^<\n$]{4,500}(?=</)"),
)


def _known_forms(text: str, lower: str) -> Iterator[Span]:
    for hints, pattern in _FORMS:
        if any(hint in lower for hint in hints.split()):
            yield from ((found.end(1), found.end()) for found in re.finditer(pattern, text, re.ASCII))


# Private keys. A body is found by its long runs of base64, whatever a tool has put between them.

_BASE64 = r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40,}+=*+"
# Where the text is cut: a shorter line, a checksum, or a part of the END line.
_CUT = r"(?:[^A-Za-z+/]{1,20}[A-Za-z0-9+/]{1,39}+(?:\\n|[\s;=-])*+(?:[A-Z -]{1,40}|\\|…)?\Z)"
_BODY = re.compile(rf"{_BASE64}(?:.{{1,150}}?{_BASE64})*+{_CUT}?", re.DOTALL)
_BEGIN = re.compile(r"(?:-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-Lines: \d+)")
_END = re.compile(r"-{4,5} ?END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}")
_STUB = re.compile(rf"{_BEGIN.pattern}(?:\\[rn]|[\s;])[A-Za-z0-9+/=\s;:,\\→|-]{{1,300}}(?:{_END.pattern}|…?\Z)")
_HEADERS, _TRAILER = 500, 300  # how far the BEGIN and END lines may be from the long runs


def _private_keys(text: str) -> Iterator[Span]:
    """From BEGIN to END, or as much of that as the text has."""
    for body in _BODY.finditer(text):
        begins = list(_BEGIN.finditer(text, max(body.start() - _HEADERS, 0), body.end()))
        end = _END.search(text, body.end(), body.end() + _TRAILER)
        if begins or end or _END.search(text, *body.span()):
            yield min(begins[0].start(), body.start()) if begins else body.start(), end.end() if end else body.end()
    yield from (stub.span() for stub in _STUB.finditer(text))


def secrets_in(text: str) -> Iterator[Span]:
    """The places may overlap, and come in any order."""
    lower = text.lower()
    if "private key" in lower or "private-lines" in lower:
        yield from _private_keys(text)
    yield from _known_forms(text, lower)
    if any(hint in lower for hint in _NAME_HINTS):
        yield from _assignments(text)
        yield from _following(text)


def without(text: str, spans: Iterable[Span]) -> str:
    pieces, at = list[str](), 0
    for start, end in sorted(spans):
        if start > at or not pieces:
            pieces += [text[at:start], MASK]
        at = max(at, end)
    return "".join([*pieces, text[at:]])


def mask(text: str) -> str:
    return without(text, secrets_in(text))


_HINTS = sorted({"private", *_NAME_HINTS, *(hint for hints, _ in _FORMS for hint in hints.split())})


def mask_all(texts: Sequence[Text]) -> list[Text]:
    """Most short texts hold none of the words that any rule needs, and many come twice."""
    lowered = {text: text.lower() for text in set(texts) if text}
    together = "\n".join(lowered.values())
    hints = [hint for hint in _HINTS if hint in together]
    masked: dict[Any, Any] = {
        text: mask(text) for text, lower in lowered.items() if any(map(lower.__contains__, hints))
    }
    return [masked.get(text, text) for text in texts]
