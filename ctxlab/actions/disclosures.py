"""Whether a command prints secrets or is given them, from its parsed words."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from ctxlab.actions.paths import has_suffix, resolve
from ctxlab.actions.reads import is_literal, operands
from ctxlab.actions.steps import UNKNOWN, Command, Disclosure
from ctxlab.tables.masking import IDENTIFIER, is_random, names_a_secret, names_no_secret

# The last part of the path of a file that exists to hold secrets. Polars' regular expressions read this too.
SECRET_FILES = "|".join(
    (
        r"\.env(?:rc|[._-][\w.-]+)?|[\w.-]+\.env(?:\.\w+)?|env\.(?:local|prod|production|dev|staging)|\.flaskenv",
        r"[._](?:netrc|pgpass|npmrc|yarnrc\.yml|pypirc|git-credentials|htpasswd|my\.cnf|dev\.vars|s3cfg|boto|secrets?)",
        r"[\w.-]*\.(?:tfvars(?:\.json)?|tfstate(?:\.backup)?|key|ppk|p8|secrets?|token|kubeconfig)",
        r"[\w.-]*(?:credentials?|secrets?|service[_-]?account)[\w.-]*\.(?:json|ya?ml|toml|ini|txt|properties|conf|xml)",
        r"\.?[\w-]*[._-](?:token|password)|\.token|(?:api[_-]?key|token|password)s?\.(?:txt|json)",
        r"id_(?:rsa|dsa|ecdsa|ed25519)|[\w-]*key[\w-]*\.pem|kubeconfig(?:\.ya?ml)?|local\.settings\.json",
        r"/(?:credentials|auth\.json|\.kube/config|\.docker/config\.json|gh/hosts\.yml|rclone\.conf|etc/shadow)",
        r"/proc/\w+/environ|/run/secrets/[\w./-]+|/\.?secrets/[\w-]+(?:\.(?:txt|json|ya?ml))?",
    )
)
_SECRET_FILE = re.compile(rf"(?:(?<![^/])|(?=/))(?:{SECRET_FILES})$")
_HARMLESS = re.compile(
    r"[._-](example|sample|template|dist|schema)\b[^/]*$|(^|/)(process|meta)\.env(\.\w+)?$"
    r"|\.([cm]?[jt]sx?|py|go|rb|rs|md|html)$"
)
_USUAL_NAMES = (".env", ".env.local", ".envrc", ".netrc", "secrets.yml", "secrets.json", "master.key", "prod.tfvars")
# Programs that print what is in the files that they name. The first operand of a filter is its pattern or script.
_FILTERS = {"grep", "egrep", "rg", "ag", "sed", "awk", "jq", "yq"}
_PRINTERS = _FILTERS | {"cat", "bat", "less", "more", "head", "tail", "nl", "tac", "cut", "sort", "uniq", "tr", "diff"}
_PRINTERS |= {"strings", "base64", "xxd", "paste", "column"}
_NAMED_ONLY = {"ls", "find", "fd", "wc", "stat", "file", "test", "rm", "touch", "chmod", "source", ".", "mkdir"}
# Commands that print an environment or the contents of a store of secrets, wherever they run.
_DUMPS = re.compile(
    r"""
      (?: ^ | \b(?:exec|run|ssh|sudo|time)\b.*[ ] ) (?:\S*/)? (?: env | printenv | set | (?:export|declare|typeset) )
        (?:[ ]-[0px]+)* $
    | ^ls[ ]env: | \bshow-environment\b | \blaunchctl[ ]getenv | \bdirenv[ ](?:export|dump)
    | \b(?:docker|podman)(?:[ ]\w+)?[ ]inspect\b | \bcompose\b.*[ ]config\b
    | \b(?:kubectl|oc)\b.*[ ](?: get[ ](?:\S+[ ])*?secrets?\b | config[ ]view | create[ ]token | view-secret )
    | \bhelm\b.*[ ]get[ ](?:values|all|manifest) | \bvault[ ](?:kv[ ]get|read|login|token|print)
    | \baws\b.*[ ](?: get-secret-value | get-parameters? | assume-role | get-\w+-token | get-login-password
        | create-access-key | get-function-configuration | configure[ ](?:get|export-credentials) )
    | \bgcloud\b.*[ ](?: versions[ ]access | print-\w+-token )
    | \baz\b.*[ ](?: secret[ ]show | get-access-token | (?:keys|appsettings)[ ]list | credential[ ]show | create-for )
    | ^(?: op[ ](?:read|item[ ]get) | (?:go)?pass[ ] | bw[ ]get | secret-tool[ ]lookup | security[ ]find-\w+-password )
    | \b(?: heroku[ ]config | (?:doppler|infisical)[ ](?:secrets|export) | railway[ ]variables | pulumi[ ]config )
    | \b(?: (?:netlify|vercel)[ ]env | (?:terraform|tofu)[ ](?:output[ ]-raw|state[ ]pull) | ansible-vault[ ]view )
    | [ ]auth[ :]token\b | --show-(?:token|secrets) | \bcredentials:show\b | \bgit[ ]credential\b
    | \b(?:sops|gpg|age)\b.*[ ](?:-d|--decrypt|decrypt)\b | \bopenssl[ ]rand\b
    """,
    re.VERBOSE,
)
# These print secrets among much else.
_MAY_DUMP = re.compile(
    r"\bprintenv |\b(os\.environ|os\.getenv|process\.env)\b|"
    r"\bkubectl\b.* (describe|get .*-o)|\b(terraform|tofu) .*(show|output)"
)
_SETTING = re.compile(r"[A-Z]+(_[A-Z0-9]+)+")
_VALUE_FLAGS = ("--body", "-b", "--value", "--secret-string", "-w")
_LONGEST_COMMAND = 2000  # characters that are looked at
_LONGEST_PATH = 200


@lru_cache(maxsize=8192)
def is_secret_file(path: str) -> bool:
    path = path[-_LONGEST_PATH:].replace("\\", "/")
    return bool(_SECRET_FILE.search(path)) and not _HARMLESS.search(path)


@lru_cache(maxsize=8192)
def names_secret_files(word: str) -> bool:
    """A path, a path at a revision, or a glob such as `.env*` or `*.tfvars`."""
    word = word.rpartition(":")[2].replace(UNKNOWN, "x")
    if is_literal(word):
        return is_secret_file(word)
    spellings = {re.sub(r"[*?]|\[.*?\]|\{.*?\}", filling, word) for filling in ("", "x")}
    return any(map(is_secret_file, spellings))


def _may_match(word: str) -> bool:
    """As `config/*`. As in a shell, a star does not match a leading dot."""
    glob = word.rpartition("/")[2]
    return "*" in glob and any(fnmatchcase(name, glob) for name in _USUAL_NAMES if (name[0] == ".") == (glob[0] == "."))


def _prints(command: Command) -> bool | None:
    """True if all that it prints is secret; False if a part may be; None if nothing is."""
    program, *words = command.words
    line = " ".join(command.words)[:_LONGEST_COMMAND]
    if program in ("echo", "printf"):
        variables = [word[1:] for word in command.unseen if word.startswith("$")]
        inner = " ".join(word for word in command.unseen if not word.startswith("$"))
        asked = re.fullmatch(rf"(\w+[=:] ?)?{UNKNOWN}", words[-1]) if words else None
        told = any(names_a_secret(name) or (asked and _SETTING.fullmatch(name)) for name in variables)
        told = told and not all(map(names_no_secret, variables))
        return False if told or _DUMPS.search(inner) or any(map(names_secret_files, command.unseen)) else None
    if program in _PRINTERS:
        files = operands(words, ("-n", "-c", "-A", "-B", "-C", "-m") if program != "sed" else ())
        files = [word for word in (files if program in _FILTERS else operands(words)) if not word.isdecimal()]
        secret = [names_secret_files(word) for word in files]
        if any(secret[program in _FILTERS :]) and all(secret[program in _FILTERS :]):
            return True
        if program not in _FILTERS and any(map(_may_match, files)):
            return False
    elif program != "git" or words[:1] == ["credential"]:
        remote = program == "ssh" or "-c" in words  # elsewhere, words in quotes are prose, such as a message
        if _DUMPS.search(line if remote else " ".join(w for w in command.words if " " not in w)[:_LONGEST_COMMAND]):
            return True
        if _MAY_DUMP.search(f"{line} {(command.stdin or '')[:_LONGEST_COMMAND]}"):
            return False
    if program in _NAMED_ONLY and "-exec" not in words:
        return None
    if program == "git" and not {"show", "diff", "blame", "log", "grep", "cat-file"} & set(words):
        return None
    mentioned = re.findall(r"[\w./\\*~-]*[./_][\w./\\*~-]*", f"{line} {(command.stdin or '')[:_LONGEST_COMMAND]}")
    return False if any(map(names_secret_files, mentioned)) else None


def _given(commands: list[Command]) -> list[str]:
    """The tokens among the arguments of a pipeline that sets a secret or logs in."""
    if commands[0].words[0] in _PRINTERS | _NAMED_ONLY | {"git"} and len(commands) == 1:
        return []
    words = [word for c in commands for word in (*c.words[1:], (c.stdin or "").strip()) if 2 <= len(word) < 500]
    plain = [word for word in words if not re.search(r"[\s=]|://", word) and not has_suffix(word)]
    if not any(word in ("login", "--password-stdin") or names_a_secret(word) for word in plain):
        return []
    values = []
    for before, word in zip(["", *words], words, strict=False):
        value = word.rpartition("=")[2] if re.match(r"[\w=-]+=[^=]", word) else word
        likely = before in _VALUE_FLAGS or (is_random(value) and not IDENTIFIER.fullmatch(value))
        if likely and not re.search(rf"[\s:{UNKNOWN}]|^[.~]?/|\.[a-z]{{1,5}}$", value):
            values.append(value)
    return values


def disclosure(commands: list[Command], cwd: str) -> Disclosure | None:
    """Of one pipeline."""
    printed = [found for command in commands if (found := _prints(command)) is not None]
    if any(command.words[0] == "xargs" for command in commands):
        printed += [False for word in commands[0].words if names_secret_files(word)]
    written = [
        path for c in commands for path in (operands(c.words[1:]) if c.words[0] == "tee" else [c.stdout]) if path
    ]
    copies = operands(commands[0].words[1:])[-1:] if commands[0].words[0] in ("cp", "mv") else written
    given, fills = _given(commands), any(map(names_secret_files, written))
    if not (printed or given or fills):
        return None
    shown = bool(printed) and commands[-1].stdout is None
    return Disclosure(shown, any(printed), [resolve(path, cwd) for path in copies if printed], given, fills)
