"""Values whose name marks a secret, told apart from code that only handles one."""

import re

from ctxlab.tables.masking.keys import MASK

HINTS = ("pass", "pw", "secret", "token", "key", "credential", "salt", "auth", "_pat", "sig")
# By the words of a name. One of these anywhere marks a secret:
_STRONG = {"password", "passwd", "passphrase", "secret", "secrets", "apikey", "accesskey", "secretkey", "privatekey"}
# One of these at its end may:
_WEAK = {"token", "pass", "pwd", "pw", "key", "keys", "credential", "credentials", "salt", "auth", "pat", "sig"}
_OF_A_SECRET = {"api", "access", "private", "signing", "encryption", "account", "app", "master", "client", "license"}
_OF_NO_SECRET = {"primary", "foreign", "sort", "cache", "partition", "public", "storage", "query", "page", "pad", "eos"}
# And one of these at its end makes it something about a secret.
_ABOUT = {"file", "path", "dir", "name", "id", "url", "uri", "length", "len", "type", "field", "env", "var", "count"}
_ABOUT |= {"label", "header", "required", "enabled", "error", "ref", "arn", "prompt", "policy", "input", "pattern"}
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ASSIGNMENT = re.compile(
    rf"""
    (?<![\w.-]) (?=[\w.-]{{0,60}}?(?i:{"|".join(HINTS)})) (?P<name> [\w.-]{{2,80}}+ )
    (?P<between> \\?["']? \]? (?: :\ ?(?:str|[sS]tring)(?=\ =) )?
        [ \t]*+ (?: := | => | =(?![=~]) | :(?![:/]) ) [ \t]*+ )
    (?: (?P<quote> \\?["'`] ) (?P<quoted> [^\n]{{0,2000}}? ) (?=(?P=quote)|$) | (?P<bare> (?:(?!\\n)\S){{1,2000}}+ ) )
    """,
    re.MULTILINE | re.VERBOSE,
)
_REFERENCE = re.compile(r"\$[{(]|\$[A-Z_]+\W*$|\{\{|\{\w+\}$|<\w|%[s(]|\[masked\]")
_CODE = re.compile(
    r"""
      [&*!]? [A-Za-z_]\w* (?: (?:\??\.|::|->) [A-Za-z_]\w* )* [(\[<]    # a call or an index
    | [&*]? [A-Za-z_]+ (?: \.[A-Za-z_]\w* )+ \W*$                       # an attribute
    | [(\[{|>] | [A-Za-z_]+[,;)}]                                       # a bracket, or an argument
    | (?i: str|string|none|null|nil|true|false|undefined|int|bool|bytes|text|any|await|new|lambda|\d{1,5} ) \W*$
    """,
    re.VERBOSE,
)


def _is_secret(name: str, between: str, value: str, quoted: bool) -> bool:
    words = [word.lower() for word in _WORDS.findall(name)] or [""]
    if words[-1] in _ABOUT or name + between in ("PWD=", "OLDPWD=", "PASS: ") or _REFERENCE.match(value):
        return False
    setting = between == "=" and not name.islower()  # as in a shell, a .env file or a connection string
    weak = words[-1] in _WEAK and not _OF_NO_SECRET & set(words)
    strong = bool(_STRONG & set(words)) or words[-1].endswith(("password", "passwd"))
    if weak and len(words) > 1:
        strong |= (name.isupper() and setting) or words[-2] in _OF_A_SECRET or words[-1] in ("pass", "pwd")
    has_digit = bool(re.search(r"\d", value))
    if not strong:  # the value must look made by a machine
        long = len(value) >= (16 if words[-1] in ("key", "keys", "sig") else 8)
        return weak and long and has_digit and " " not in value and (quoted or not _CODE.match(value))
    if quoted or setting:
        return len(value) >= 3 and value.lower() not in ("true", "false")
    a_name = value.isidentifier() and not has_digit and ("=" in between or words[-1] in value.lower())
    return len(value) >= 4 and not (a_name or _CODE.match(value))


def _masked(found: re.Match[str]) -> str:
    value = found["quoted"] or found["bare"] or ""
    before = found[0].removesuffix(value)
    if _is_secret(found["name"], found["between"], value, bool(found["quote"])):
        return before + MASK
    return before + assignments(value[:300]) + value[300:]  # a URL's query holds several


def assignments(text: str) -> str:
    return _ASSIGNMENT.sub(_masked, text)
