import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentcli.policy.secrets import contains_secret, has_mask, is_secret_path, mask, masked_values

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "a1B2c3D4" * 5
BEGIN, END = (f"-----{word} RSA PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))
KEY_LINES = ["MIIE" + "q7Zp" * 15, "Xw9/" * 16, "k3Yz" + "Qw=="]


def starred(text):
    return re.sub(r"\[masked:\w+\]", "*", text)


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("use {} here", "sk-" + "proj-" + RANDOM),
        ("use {} here", "sk-" + "lm-Ab3dEf9h:" + RANDOM[:20]),
        ("({})", "ghp" + "_" + RANDOM),
        ("id {}.", "AKIA" + "Q7ZP" * 4),
        ("{}", "xoxb" + "-1234-" + RANDOM),
        ("{}", "hf" + "_" + RANDOM),
        ("cookie: {};", "eyJ" + RANDOM + ".eyJ" + RANDOM + "." + RANDOM),
        ("postgres://app:{}@db/main", "hunter2"),
        ("redis://:{}@db", "p@ss:word"),
        ("> Authorization: Bearer {}\r\n", "abcd.efgh"),
        ('{{"Authorization": "Basic {}"}}', "dXNlcjpw" + "YXNz"),
        ("DB_PASSWORD={}\r\nPORT=80", "hunter2"),
        ("export API_KEY='{}' # mine", "two words"),
        ('declare -x CLIENT_SECRET="{}"', "İstanbul"),
        ("İİ .env:3:+SMTP_PASS={}", "p@ss(w0rd!"),
        ("STRIPE_KEY={}", RANDOM),
        ('api_key = "{}"', RANDOM),
        ('"accessToken": "{}",', RANDOM),
        ("  password: {}\n", RANDOM),
        ("//host/:_authToken={}", RANDOM),
        ("aws_secret_access_key = {}", "wJal/rXUtn" * 4),
    ],
)
def test_a_secret_is_masked_and_its_surroundings_are_kept(around, secret):
    text = around.format(secret)
    assert starred(mask(text)) == around.format("*")
    assert contains_secret(text)
    assert list(masked_values(text).values()) == [secret]


@pytest.mark.parametrize(
    "text",
    [
        'password = request.form["password"]',
        "token = next(tokens)",
        "token = sha256_b64_token",
        "def login(password: str, api_key: str | None = None) -> Token:",
        "connect(password=password, token=self.token)",
        'SECRET_KEY=os.environ["SECRET_KEY"]',
        "    SECRET_KEY=secret_key,",
        "if TOKEN==other:",
        "API_TOKEN=$(cat file) DB_PASSWORD=${DB_PASSWORD} A_SECRET=$OTHER",
        "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
        "API_KEY=\nPORT=8000",
        "API_KEY=your-key-here",
        "API_KEY=sk-your-own-key-goes-right-here",
        "MAX_TOKENS=4096 TOKEN_URL=https://example.com PWD=/home/me SORT_KEY=name",
        'f"postgres://{user}:{password}@{host}"',
        "http://localhost:8000/@me ssh://git@example.com:22/a",
        '{"Authorization": f"Bearer {token}"}',
        f'"integrity": "sha512-{RANDOM}==", hash = "sha256:{RANDOM}", "key": "{RANDOM}"',
        f"task-{RANDOM}",
        f'if line == "{BEGIN}":\n    read_until("{END}")',
    ],
)
def test_ordinary_code_passes_unchanged(text):
    assert mask(text) == text
    assert not contains_secret(text)


@pytest.mark.parametrize("between", ["\n", "\r\n", "\\n", "\n+", '\\n"\n    "'])
def test_a_private_key_is_masked_line_for_line(between):
    text = between.join([BEGIN, *KEY_LINES, END, "after"])
    assert starred(mask(text)) == between.join([BEGIN, "*", "*", "*", END, "after"])


def test_a_private_key_that_was_cut_short_is_masked():
    assert starred(mask("\n".join([BEGIN, *KEY_LINES[:2]]))) == f"{BEGIN}\n*\n*"


def test_a_known_value_is_masked_anywhere_unless_it_is_a_dummy():
    known = ["open sesame", "", "ollama", "lm-studio"]
    assert starred(mask("say open sesame to ollama or lm-studio", known)) == "say * to ollama or lm-studio"


def test_a_marker_tells_secrets_apart():
    first, second, third = re.findall(r"\[.*?\]", mask("A_TOKEN=one1\nB_TOKEN=two2\nC_TOKEN=one1"))
    assert first == third != second
    assert has_mask(first)
    assert not has_mask("[masked]")


PIECES = ["A_TOKEN=", "://u:", "@", "\n", " ", '"', "ghp" + "_", RANDOM, "é", BEGIN, END, "\ud800"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_masking_keeps_the_lines_and_can_be_undone(text):
    masked = mask(text)
    assert masked.count("\n") == text.count("\n")
    for marker, value in masked_values(text).items():
        masked = masked.replace(marker, value)
    assert masked == text


SECRET_PATHS = """.env app/.env.local .ENV.production prod.env .envrc id_ed25519 tls/server.key a.pem .netrc .npmrc
.pypirc .aws/credentials /u/.ssh/work /u/.kube/config secrets.yaml terraform.tfstate"""


@pytest.mark.parametrize("path", SECRET_PATHS.split())
def test_files_that_hold_secrets_are_known_by_name(path):
    assert is_secret_path(Path(path))


PLAIN_PATHS = """.env.example .env.local.sample example.env id_rsa.pub env.py secrets.py .env/lib/site.py
/u/.ssh/config keys.json config credentials.example.json"""


@pytest.mark.parametrize("path", PLAIN_PATHS.split())
def test_samples_and_source_files_are_not_secret(path):
    assert not is_secret_path(Path(path))
