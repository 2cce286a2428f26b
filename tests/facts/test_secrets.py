import pytest

from foreword.text.secrets import has_secret


@pytest.mark.parametrize(
    "text",
    [
        "my key is sk-" + "abcd" * 6,
        "ghp_" + "Zy" * 18,
        "AKIA" + "X" * 16,
        "eyJ" + "a" * 12 + "." + "b" * 12 + ".c",
        "-----BEGIN OPENSSH " + "PRIVATE KEY-----",
        "postgres://app:marmot@db.example/app",
        "Authorization: Bearer " + "q" * 20,
        "The wifi password is marmalade",
        "My password for the school portal is Otter77",
        "I changed my password to sunflower.",
        "my password is 'running'",
        "I use Otter77! as my password",
        "DB_PASSWORD=marmot",
        '{"api_key": "k7Hq20xx"}',
        "password Otter77",
        "My PIN is 0417",
        "The door code is 88 21",
        "The code for the safe is 7731",
        "card 4111-1111-1111-1111",
        "9f8e7d6c5b4a" * 3,
    ],
)
def test_credentials_are_recognised(text):
    assert has_secret(text)


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password.",
        "My password is too short.",
        "Passwords are hashed with bcrypt.",
        "I keep my passwords in a password manager.",
        "The token limit is 8000.",
        "The secret is patience.",
        "The spare key is under the pot.",
        "Pin the 2024 report to the board.",
        "Order 4111 1111 1111 1112 shipped.",
        "Ring me on 020 7946 0018.",
        "See https://example.org:8443/a@b",
        "My zip code is 90210.",
        "test_that_a_long_name_is_no_secret_in_2024",
    ],
)
def test_talk_about_credentials_is_not_one(text):
    assert not has_secret(text)
