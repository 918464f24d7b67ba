"""Files that exist to hold secrets, in which every value is masked."""

import re

from ctxlab.tables.masking.keys import BODY, MASK

_NAMES = (
    r"\.env(?:rc|\.(?!example|sample|template|dist)[\w.]{1,30})?",
    r"(?!process\.|meta\.)[\w-]{1,40}\.env",
    r"\.(?:netrc|pgpass|npmrc|pypirc|git-credentials|htpasswd|my\.cnf|dev\.vars)",
    r"[\w.-]{0,40}\.tfvars",
    r"[\w.-]{0,40}(?:credentials|secrets?)[\w.-]{0,20}\.(?:json|ya?ml|toml|ini|txt|properties)",
    r"(?<=[/\\])(?:credentials|auth\.json|[\w-]{1,40}\.key)",
    r"id_(?:rsa|dsa|ecdsa|ed25519)|[\w-]{0,40}key[\w-]{0,20}\.pem",
)
_SECRET_FILE = re.compile(rf"""(?:^|[\s/\\'"=:])(?:{"|".join(_NAMES)})(?=$|[\s'";,:|)\\])""")
HINTS = (".env", "netrc", "npmrc", "pypirc", "pass", "credential", "secret", ".cnf", "vars", "id_", "auth.json", "key")
# One file's part of a diff, or one line of a search.
_PART = re.compile(r"^diff --git [^\n]*+(?:\n(?!diff --git )[^\n]*+)*+|^[^\s:]{1,200}:[^\n]*+", re.MULTILINE)
_VALUE = re.compile(
    r"""
    (?: (?<![\w./-]) | (?<=^-) )
    (?! (?:file_path|path|command|cmd|workdir|description|time|Output|ID|count|lines)\b )  # the tool's own wrapping
    ( [A-Za-z_/][\w./-]{0,80}+ ["']? [ \t]*+ (?: = | :(?=[ \t"']) | (?<=\bpassword\ ) ) [ \t]*+ )
    (?: "[^"]{41,5000}+"  # a long quoted value may run over lines
      | [^\s{\[] (?: (?!\ >|\ &&) [^\n] )*+ )  # in a command, the file's name must stay to say where its output is from
    """,
    re.MULTILINE | re.VERBOSE,
)
# The last field of .pgpass or .htpasswd.
_FIELD = re.compile(r"^((?:[^\n:]{1,200}:){4}|[^\n:]{1,80}:(?=\$))\S+$", re.MULTILINE)


def _every_value(text: str) -> str:
    return _FIELD.sub(rf"\1{MASK}", BODY.sub(MASK, _VALUE.sub(rf"\1{MASK}", text)))


def _part(found: re.Match[str]) -> str:
    head, mark, rest = found[0].partition("\n" if found[0].startswith("diff --git") else ":")
    return head + mark + _every_value(rest) if _SECRET_FILE.search(head) else found[0]


def file_values(text: str, origin: str) -> str:
    """`origin` is the command or the path that the text came from."""
    if _SECRET_FILE.search(origin):
        return _every_value(text)
    return _PART.sub(_part, text) if any(name in text for name in (".env", "credentials", "secrets.")) else text
