import json
import random
import string
import uuid

import pytest

from foreword.text.credentials import MASK
from foreword.text.secrets import WINDOW, Masking, has_secret

mask = Masking().mask
chance = random.Random(1)


def drawn(count, alphabet=string.ascii_letters + string.digits):
    return "".join(chance.choices(alphabet, k=count))


def hexadecimal(count):
    return drawn(count, "0123456789abcdef")


PRIVATE_KEY = "\n".join(
    ["-----BEGIN RSA " + "PRIVATE KEY-----", drawn(64), drawn(64), "Zm8=", "-----END RSA PRIVATE KEY-----"]
)


@pytest.mark.parametrize(
    ("frame", "secret"),
    [
        ("my key is {}, keep it", "sk-" + "abcd" * 6),
        ("Try {} for now.", "sk-proj-" + drawn(20) + "_-" + drawn(40)),
        ("{}", "ghp_" + "Zy" * 18),
        ("id {} in Ohio", "AKIA" + "X" * 16),
        ("Voilà, ça marche avec {} ici", "dapi" + hexadecimal(32)),
        ("the shop uses {} now", "shpat_" + hexadecimal(32)),
        ("mail goes by {} today", f"SG.{drawn(22)}.{drawn(43)}"),
        ("and then {} came back", drawn(18) + "/" + drawn(21)),
        ("got {} back", "eyJ" + "a" * 12 + "." + "b" * 12 + "." + drawn(20)),
        ("Here:\n{}\nThanks", PRIVATE_KEY),
        ("postgres://app:{}@db.example/app", "marmot"),
        ("redis://:{}@cache:6379/0", "p@ss/w0rd"),
        ("Server=db;User Id=sa;Password={};Encrypt=true", "Otter77"),
        ("Authorization: Bearer {}", "q" * 20),
        ("curl -u ada:{} https://example.org", "marmot"),
        ("mysql -u root -p{} shop", "marmot"),
        ("<password>{}</password>", "marmot"),
        ("The wifi password is {}", "marmalade"),
        ("My pw is {}.", "Tr0ub4dor&3"),
        ("my password is {}.", "correct horse battery staple"),
        ("my password is {} and I live in Leeds.", "sunflower"),
        ("My password for the school portal is {}", "Otter77"),
        ("The password I use at work is {}, sadly", "Otter77"),
        ("I changed my password to {}.", "sunflower"),
        ("my password is '{}'", "running"),
        ("I use {} as my password", "Otter77!"),
        ("I always log in as root with {}.", "hunter2"),
        ("I always log in as root with {}.", "swordfish"),
        ("The login is admin / {}", "Otter77"),
        ("My seed phrase is {}. Keep it.", "one cat able moon river gold use wet box ivory tree arm"),
        ("Mein Passwort ist {}.", "Sonnenblume"),
        ("我的密码是{}。", "otter77"),
        ("PORT=80\nDB_PASSWORD={}\nDEBUG=true", "marmot"),
        ("export PGPASSWORD={}", "marmot"),
        ("SMTP_PASS={}", "marmot"),
        ("JWT_SECRET={}", "marmot"),
        ("MAPS_KEY={}", hexadecimal(32)),
        ("SECRET_KEY_BASE={}", hexadecimal(64)),
        ("HEROKU_API_KEY={}", str(uuid.UUID(hexadecimal(32)))),
        ('{{"api_key": "{}", "page": 2}}', "k7Hq20xx"),
        ('{{"accessToken":"{}"}}', hexadecimal(40)),
        ("https://example.org/feed?token={}&page=2", hexadecimal(20)),
        ("password {}", "Otter77"),
        ("My PIN is {}", "0417"),
        ("The door code is {}", "88 21"),
        ("The code for the safe is {}", "7731"),
        ("card {}", "4111-1111-1111-1111"),
        ("Use {} 12/29 please", "5555 5555 5555 4444"),
        ("Pay for the order with {}.", "378282246310005"),
    ],
)
def test_only_the_secret_is_masked(frame, secret):
    assert mask(frame.format(secret)) == frame.format(MASK)
    assert not has_secret(frame.format(MASK))
    assert secret not in mask(json.dumps({"content": "A=1\n" + frame.format(secret)}, ensure_ascii=False))


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password.",
        "My password is too short.",
        "The password policy is strict.",
        "The password is required.",
        "Passwords are hashed with bcrypt.",
        "I keep my passwords in a password manager.",
        "I log in with Google, or sign in with ada77@example.org.",
        "def connect(password: str, token=None): password = os.environ['DB']",
        "DB_PASSWORD=${DB_PASSWORD}\nMAX_TOKENS=4096\nPWD=/home/ada",
        "The token limit is 8000.",
        "The secret is patience.",
        "The spare key is under the pot.",
        "Pin the 2024 report to the board.",
        "Order 4111 1111 1111 1112 shipped.",
        "Order number 4111111111111111 shipped, as did 112-4111111-1111111.",
        "Ring me on 020 7946 0018.",
        "See https://example.org:8443/a@b",
        f"See https://docs.example.org/d/{drawn(44)}/edit",
        "My zip code is 90210.",
        "test_that_a_long_name_is_no_secret_in_2024",
        "src/components/UserProfileCard2/AccountSettingsPanel3",
        f"The heroku app id: {uuid.UUID(hexadecimal(32))}",
    ],
)
def test_talk_about_credentials_is_not_one(text):
    assert mask(text) == text


def test_hashes_uuids_and_order_numbers_stay():
    for _ in range(300):
        id = uuid.UUID(hexadecimal(32))
        text = (
            f"The login fix is commit {hexadecimal(40)}, image sha256:{hexadecimal(64)}, request {id} or "
            f"{str(id).upper()}, for order {drawn(16, string.digits)} (ORD-2024-{drawn(8, string.digits)})."
        )
        assert mask(text) == text


def test_a_key_is_found_wherever_it_lies_in_a_long_text():
    key, own = "dapi" + hexadecimal(32), Masking(patterns=(r"ACME-\d+",))
    for before in range(WINDOW - 50, WINDOW + 5, 5):
        assert own.mask(f"{'é' * before} {key} ACME-123 end") == f"{'é' * before} {MASK} {MASK} end"


@pytest.mark.parametrize(
    "piece", ["password ", "token=", "a1", "://a:", "4 ", "eyJ-", "sk-", "log in ", PRIVATE_KEY[:31], " "]
)
def test_hostile_text_ends(piece):
    """Quadratic work on this much would outlast the test's time limit."""
    text = piece * (200_000 // len(piece)) + "\n\nThat is all. My pw is Otter77"
    assert "Otter77" not in Masking(patterns=("(a+)+$", "a.*b|a")).mask(text)


def test_masked_words_lead_back_to_the_original():
    text = "My PIN is 0417. I like tea. My pw is Otter77, sadly. Bye."
    assert Masking().original(f"My pw is {MASK}, sadly.", text) == "My pw is Otter77, sadly."
    assert Masking().original(f"My PIN is {MASK}", text) == "My PIN is 0417"
