"""Secrets of each kind are masked, and ordinary code is not."""

import re

import pytest

import ctxlab
from ctxlab.cli import main
from ctxlab.tables.masking import mask
from tests.pages import report, words
from tests.scripts import Codex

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


@pytest.mark.parametrize(
    ("origin", "text"),
    [
        ("cat .env", f"STRIPE={X}\nexport HOST='a {X}'"),
        ("apps/web/.env.local", f"     1→STRIPE={X}"),
        ("cat ~/.aws/credentials", f"[default]\naws_id = {X}"),
        ("config/secrets.yml", f"production:\n  stripe: {X}"),
        ("service-credentials.json", f'{{\n  "id": "{X}"\n}}'),
        ("cat ~/.netrc", f"machine a login b password {X}"),
        ("cat ~/.pgpass", f"db:5432:shop:app:{X}"),
        ("sed -n 5,6p ~/.ssh/id_rsa", f"{LONG}\n{LONG}"),
        ("rg STRIPE", f"app.py:3:x=1\n.env:3:STRIPE={X}"),
        ("git diff", f"diff --git a/.env b/.env\n-STRIPE={X}\ndiff --git a/app.py b/app.py\n+x=1"),
    ],
)
def test_every_value_from_a_file_of_secrets_is_masked(origin, text):
    assert X not in mask(text, origin)
    assert ("x=1" in text) == ("x=1" in mask(text, origin))


@pytest.mark.parametrize("origin", ["cat .env.example", "rg process.env src", "src/credentials.py", "rg credentials"])
def test_a_file_that_only_sounds_like_one_is_not(origin):
    assert mask("PORT=3000", origin) == "PORT=3000"


def test_no_secret_reaches_a_page_an_export_or_a_brief(tmp_path, capsys):
    log = Codex().prompt(f"Log in with DB_PASS={X}").run("cat .env", f"STRIPE={X}\n").run(f"echo STRIPE={X} >> .env")
    path = log.run("cat -n a", "\n".join(KEYS[2])).say(f"I used mysql -p{X} app").save(tmp_path)
    assert main(["export", str(path), "-o", str(tmp_path / "tables"), "--format", "csv"]) == 0
    assert main(["handoff", str(path)]) == main(["summary", str(path), "--json"]) == 0
    outputs = [words(report(tmp_path, path)), capsys.readouterr().out, (tmp_path / "tables/items.csv").read_text()]
    for output in outputs:
        assert "DB_PASS=[masked]" in output
        assert re.findall(f".{{0,30}}{X}", output) == []
    assert ctxlab.load(path).find(X).height == 5
