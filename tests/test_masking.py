"""Secrets of each kind are masked, and ordinary code is not."""

import re

import pytest

import ctxlab
from ctxlab.cli import main
from ctxlab.tables.masking import mask
from ctxlab.tables.schema import TABLES
from tests.pages import report, words
from tests.scripts import Claude, Codex

X = "Zq7x"  # in every secret
LONG = f"{X}{'Ab1+' * 15}"


def key(kind="RSA PRIVATE KEY", headers=()):
    return [f"-----BEGIN {kind}-----", *headers, LONG, LONG, LONG, f"{X}==", f"-----END {kind}-----"]


KEYS = [key(), key("ENCRYPTED PRIVATE KEY"), key(headers=["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0F", ""])]
KEYS += [[*key("PGP PRIVATE KEY BLOCK", ["Version: 2", ""])[:-1], f"={X}", "-----END PGP PRIVATE KEY BLOCK-----"]]
FORMS = [
    "{line}",
    "{n:6}→{line}",
    "{n}\t{line}",
    "-{line}",
    "deploy/server.pem:{n}:{line}",
    '    "{line}\\n" +',
    "# {line}",
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("lines", KEYS)
def test_a_private_key_is_masked_however_it_is_shown_or_cut(lines, form):
    shown = [form.format(n=n, line=line) for n, line in enumerate(lines, 1)]
    for part in (shown, shown[:-3], shown[-4:]):
        masked = mask("\n".join(["before()", *part, "after()"]))
        assert X not in masked and masked.startswith("before()") and masked.endswith("after()")


@pytest.mark.parametrize("joint", ["\n", "\\n", "; ", " "])
def test_a_key_cut_at_any_character_is_masked(joint):
    text = joint.join(KEYS[2])
    assert [n for n in range(len(text) + 1) if X in mask(text[:n])] == []


SECRETS = """
DB_PASS=@
export MYSQL_PWD=@
SECRET_KEY_BASE=@aabb
APP_KEY=base64:@aabbcc=
SHOP_SIGNING_KEY="@"
DB_PASSWORD=ab(c@de
PGPASSWORD=@ psql
password     = "two @ words"
password: @
  "clientSecret": "@",
{\\"api_key\\": \\"@\\"}
api_key: str = '@'
const token = "@0123456789";
spring.datasource.password=@
Server=db;User Id=app;Password=@;
AccountName=a;AccountKey=@aabbcc==;
https://api.invalid/v1?page=2&access_token=@0123456
//registry.invalid/:_authToken=@-0123
mongodb://app:p%ss@%db.invalid
postgres://app:ab/@%db.invalid
redis://:@%cache:6379
mysql -u root -p@ app
curl -s -u admin:@ https://api.invalid
sshpass -p '@ too' ssh host
docker login -u me -p @
deploy --client-secret @
Authorization: Basic @YWJj
Cookie: session=@
CREATE USER a IDENTIFIED BY '@'
<password>@</password>
https://hooks.slack.com/services/T0/B0/@
密钥sk-proj-@abcdef0123
"""


@pytest.mark.parametrize("line", SECRETS.strip().split("\n"))
def test_a_secret_is_masked(line):
    masked = mask(f"one\n{line.replace('@', X).replace('%', '@')}\ntwo")
    assert X not in masked and masked.startswith("one\n") and masked.endswith("\ntwo")


CODE = """
max_tokens = 4096
primary_key = orderNumber
PRIMARY_KEY=order_id
password = request.form["password"]
password: string;
self.password = password
Password: cfg.Password,
return &Auth{Password: password}, nil
sync --source-token "$SOURCE_TOKEN"
token = lexer.next()
const apiKey = process.env.API_KEY;
connect(user=user, password=password)
if password == other:
key = "name"
cache_key = "user:12345:profile:v2"
DB_PASSWORD=${DB_PASSWORD}
PASSWORD_FILE=/run/secrets/db
PWD=/srv/shop
--- PASS: TestCart2024 (0.00s)
input_tokens: 123456789
http://localhost:3000/users/@me
ssh://git@example.org:22/team/shop.git
mkdir -p build && mysql --port 3306
docker run -u 1000:1000 image
if line.startswith("-----BEGIN PRIVATE KEY-----"): return parse(line)
Send a Bearer authentication header
"""


@pytest.mark.parametrize("line", CODE.strip().split("\n"))
def test_ordinary_code_stays(line):
    assert mask(line) == line


V = "9f3kZq7xb81c5e0d7a2m"  # a secret that nothing but its place gives away
ENV = f"APP=shop\nSTRIPE_SIGNING={V}"
ORDINARY = [
    "retries = 3",
    "const total = price * qty;",
    "a3f1c9e07b5d4e2f8a6c0b1d9e7f5a3c2b4d6e8f",
    "id: 550e8400-e29b-41d4-a716-446655440000",
    '"integrity": "sha512-Ab1cD2eF3gH4iJ5kL6mN7oP8qR9sT0uV=="',
    "Constraint: never touch the billing module",
]
PLAIN = "\n".join(ORDINARY)


def shown(s):
    """All that a page, an export or a brief could hold."""
    return "\n".join([*s.texts(masked=True)["text"], *(str(getattr(s, name).rows()) for name in TABLES)])


@pytest.mark.parametrize(
    ("command", "output"),
    [
        *((command, ENV) for command in ("cat .env*", "cd a && cat .env.local | sort", "head -5 prod.env&&ls")),
        *((command, ENV) for command in ("printenv", "env | grep -i stripe", "export -p", "set", "ssh box printenv")),
        *((command, ENV) for command in ("docker exec web env", "docker exec web cat /app/.env", "heroku config -s")),
        *((command, ENV) for command in ("git show HEAD:.env", "bash -c 'cat .env'", "cat /proc/1/environ")),
        *((command, ENV) for command in ("cat .*", "find . -name .env -exec cat {} +", "ls .env* | xargs cat")),
        ("python -c \"print(open('.env').read())\"", ENV),
        ("echo " + "checking " * 80 + "; cat .env", ENV),
        *((command, V) for command in ("cut -d= -f2 .env", "cat config/master.key", "gh auth token", "pass show a")),
        *((command, V) for command in ("echo $STRIPE_SIGNING", "printenv STRIPE_SIGNING", "echo $(cat .token)")),
        ("cat ~/.aws/credentials", f"[default]\naws_id = {X}"),
        ("cat config/secrets.yml", f"production:\n  stripe: {X}"),
        ("jq . service-credentials.json", f'{{\n  "id": "{X}"\n}}'),
        ("cat ~/.netrc", f"machine a login b password {X}"),
        ("cat ~/.pgpass", f"db:5432:shop:app:{X}"),
        ("sed -n 5,6p ~/.ssh/id_rsa", f"{LONG}\n{LONG}"),
        ("docker inspect web", f'[{{\n  "Env": [\n    "STRIPE={X}",\n    "A=b"]}}]'),
        ("kubectl -n shop get secret db -o yaml", f"data:\n  stripe: {X}YWJj=="),
        ("vault kv get secret/shop", f"Key       Value\nstripe    {X}"),
        ("aws secretsmanager get-secret-value --secret-id a", f'{{"SecretString": "{{\\"s\\":\\"{V}\\"}}"}}'),
        (f"cat > .env <<EOF\n{ENV}\nEOF", ""),
        (f"gh secret set DEPLOY --body {V}", ""),
        (f"echo {V} | docker login -u me --password-stdin", ""),
        (f"git clone https://{V}@git.invalid/a/b.git", ""),
        (f"npm config set //r.invalid/:_authToken {V}", ""),
        (f"curl 'https://api.invalid/v1?key={V}&page=2'", ""),
    ],
)
def test_a_secret_is_masked_by_what_the_command_did(tmp_path, command, output):
    s = Codex().prompt().run(command, output).run("cat notes.txt", PLAIN).say().load(tmp_path)
    assert X in "".join(s.texts()["text"]) and X not in shown(s)
    assert PLAIN in shown(s)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat .env notes.txt", f"{ENV}\n{PLAIN}"),
        ("git log -3; cat .env; make", f"{PLAIN}\n{ENV}"),
        ("rg -A1 APP", f".env:1:APP=shop\n.env-2-STRIPE={X}\n--\n" + "\n".join(f"a.js-2-{n}" for n in ORDINARY)),
        ("rg --heading .", f".env\n2:STRIPE={X}\n\na.js\n" + "\n".join(f"2:{line}" for line in ORDINARY)),
        ("git diff", f"diff --git a/.env b/.env\n-STRIPE={X}\ndiff --git a/app.py b/app.py\n{PLAIN}"),
        ("head *", f"==> prod.tfvars <==\ndb = {X}\n\n==> a.js <==\n{PLAIN}"),
        *((command, PLAIN) for command in ("cat .env.example", "rg process.env src", "cat src/credentials.py")),
        *((command, PLAIN) for command in ("source .env && make", "grep -rn .env .", "echo $?; cat a.lock")),
    ],
)
def test_lines_beside_a_file_of_secrets_stay(tmp_path, command, output):
    text = shown(Codex().prompt().run(command, output).say().load(tmp_path))
    assert X not in text and [line for line in ORDINARY if line not in text] == []


def test_claude_codes_own_tools_and_the_users_commands_are_followed(tmp_path):
    log = Claude().prompt("<bash-input>printenv</bash-input>").prompt(f"<bash-stdout>A={X}a\nB={X}b</bash-stdout>")
    log.tool(900, "Read", {"file_path": "/srv/shop/.env.local"}, f"     1→STRIPE={X}c")
    log.tool(950, "Grep", {"pattern": "S", "glob": ".env*"}, f"2:STRIPE={X}d")
    log.tool(990, "Write", {"file_path": "/srv/shop/secrets.yml", "content": f"stripe: {X}e\nmail: {X}f"}, "Done")
    log.tool(999, "Bash", {"command": "cp .env /tmp/kept"}, "").tool(
        1200, "Read", {"file_path": "/tmp/kept"}, f"1\tA={X}g"
    )
    assert re.findall(f"{X}.", shown(log.answer(1300).load(tmp_path))) == []


@pytest.mark.parametrize("origin", [("cat .env", ENV), ("make start", f"{'log ' * 9000}api_token={V} ok")])
def test_a_secret_is_masked_wherever_the_session_repeats_it(tmp_path, origin):
    log = Codex().prompt(f"{'x' * 185} {V}").run(*origin).run("tail app.log", f"signing with {V} now")
    log.run(f"git commit -am 'Use {V}'", f"[main 1a2b3c4] Use {V}\n 1 file changed\n").say(f"It is {V[:12]}…")
    s = log.load(tmp_path)
    assert X not in shown(s) and "signing with [masked] now" in shown(s)
    assert s.commits["subject"].to_list() == ["Use [masked]"]


def test_values_that_are_secret_only_by_their_place_do_not_spread(tmp_path):
    sha = ORDINARY[2]
    log = Codex().prompt().run("printenv", f"NODE_ENV=production\nGIT_COMMIT={sha}\nDB_PASSWORD=postgres\nHOME=/srv")
    s = log.say(said := f"In production, postgres runs {sha} from /srv.").load(tmp_path)
    assert said in shown(s)


def test_prose_that_names_a_file_of_secrets_stays():
    text = (
        "Move the keys out of .env.\nConstraint: never touch billing\nSecrets: never commit them\nThe token is valid."
    )
    assert mask(text) == text


def test_no_secret_reaches_a_page_an_export_or_a_brief(tmp_path, capsys):
    log = Codex().prompt(f"Log in with DB_PASS={X}").run("cat .env", f"STRIPE={X}\n").run(f"echo STRIPE={X} >> .env")
    log.run("git commit -a", f"[main 1a2b3c4] Set DB_PASS={X}\n 1 file changed\n")
    path = log.run("cat -n a", "\n".join(KEYS[2])).say(f"I used mysql -p{X} app").save(tmp_path)
    assert main(["export", str(path), "-o", str(tmp_path / "tables"), "--format", "csv"]) == 0
    assert main(["handoff", str(path)]) == main(["summary", str(path), "--json"]) == 0
    outputs = [
        words(report(tmp_path, path)),
        capsys.readouterr().out,
    ]
    outputs += [(tmp_path / f"tables/{name}.csv").read_text() for name in ("items", "commits")]
    assert f"ctxlab report {path} --redact" in outputs[0]
    for output in outputs:
        assert "DB_PASS=[masked]" in output
        assert re.findall(f".{{0,30}}{X}", output) == []
    assert ctxlab.load(path).find(X).height == 6
