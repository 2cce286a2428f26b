import pytest

from tests.standins.cache import PromptCache
from tests.standins.test_anthropic import TOOL, assistant, request, result, text, use, user

LONG = "x" * 600


@pytest.fixture
def bill():
    """(read, written for an hour, written for five minutes, uncached), at a token a character."""
    cache = PromptCache(count_tokens=len)

    def bill(body, now=0):
        usage = cache.usage(body, now)
        hour, minutes = (usage["cache_creation"][f"ephemeral_{ttl}_input_tokens"] for ttl in ("1h", "5m"))
        assert usage["cache_creation_input_tokens"] == hour + minutes
        return usage["cache_read_input_tokens"], hour, minutes, usage["input_tokens"]

    return bill


def chat(**more):
    return request(user(text("abc", "5m"), text("d")), system=[text(LONG, "1h")]) | more


def test_hits_renew_each_lifetime(bill):
    assert bill(chat(), 0) == (0, 600, 3, 1)
    assert bill(chat(), 299) == (603, 0, 0, 1)
    assert bill(chat(), 598) == (603, 0, 0, 1)
    assert bill(chat(), 598 + 3599) == (600, 0, 3, 1)
    assert bill(chat(), 598 + 3599 + 3600) == (0, 600, 3, 1)


def test_a_longer_conversation_reads_the_last_one_however_it_is_spelled(bill):
    bill(request(user(text(LONG, "5m"))))
    longer = request({"role": "user", "content": LONG}, assistant(), user())
    assert bill(longer | {"cache_control": {"type": "ephemeral"}}) == (600, 0, 7, 0)


def test_only_breakpoints_write_and_read(bill):
    bill(request(user(text(LONG), text("a", "5m"))))
    assert bill(request(user(text(LONG), text("b", "5m")))) == (0, 0, 601, 0)
    assert bill(request(user(text(LONG), text("b")))) == (0, 0, 0, 601)


@pytest.mark.parametrize(("added", "read"), [(19, 600), (20, 0)])
def test_a_breakpoint_looks_at_twenty_positions(bill, added, read):
    bill(request(user(text(LONG, "5m"))))
    assert bill(request(user(text(LONG), *[text()] * (added - 1), text(ttl="5m"))))[0] == read


def test_a_run_of_tool_blocks_is_one_position(bill):
    bill(request(user(text(LONG, "5m"))))
    ids = [f"t{i}" for i in range(30)]
    turns = user(text(LONG)), assistant(*map(use, ids)), user(*map(result, ids), text(ttl="5m"))
    assert bill(request(*turns))[0] == 600


@pytest.mark.parametrize(("model", "minimum"), [("sonnet-5-5", 512), ("sonnet-5", 1024), ("haiku-4-5", 4096)])
def test_a_short_prefix_is_silently_uncached(bill, model, minimum):
    model = f"claude-{model}"
    assert bill(request(user(text("x" * (minimum - 1), "5m")), model=model)) == (0, 0, 0, minimum - 1)
    assert bill(request(user(text("x" * minimum, "5m")), model=model)) == (0, 0, minimum, 0)


@pytest.mark.parametrize(
    ("change", "read"),
    [
        ({"model": "claude-opus-5-5"}, 0),
        ({"tools": [TOOL]}, 0),
        ({"system": [text(LONG + ".", "1h")]}, 0),
        ({"output_config": {"format": {"type": "json_schema", "schema": {}}}}, 0),
        ({"output_config": {"effort": "low"}}, 600),
        ({"thinking": {"type": "disabled"}}, 600),
        ({"tool_choice": {"type": "none"}}, 600),
        ({"max_tokens": 5}, 603),
    ],
)
def test_a_change_loses_what_follows_it(bill, change, read):
    bill(chat())
    assert bill(chat(**change))[0] == read


def test_reordering_a_tools_input_breaks_the_prefix(bill):
    def called(**given):
        return request(user(text(LONG)), assistant(use() | {"input": given}), user(result(), text(ttl="5m")))

    bill(called(a=1, b=2))
    assert bill(called(a=1, b=2))[0] > 600
    assert bill(called(b=2, a=1))[0] == 0
