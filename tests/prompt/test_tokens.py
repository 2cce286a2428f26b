"""The estimate, and so every budget, against real tokenizers.

SmolLM2's is a small byte-level vocabulary, mostly English, that splits digits; XLM-RoBERTa's is large and
multilingual. GPT-2's is left out: it spends a token on each space of an indent, as no current model does.
"""

import base64
import json
import random
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from foreword.text.tokens import estimate_tokens

CHINESE = "备用钥匙放在蓝色花盆下面，旁边还有一张写着门锁说明的纸条。下周三我们要去杭州出差，顺便看望外婆。"
_random = random.Random(1)
_RECORDS = [
    {"id": _random.randbytes(8).hex(), "price": _random.randrange(10**5), "ok": True} for _ in range(40)
]
TEXTS = {
    "prose": (Path(__file__).parents[2] / "LICENSE").read_text(),
    "code": Path(random.__file__).read_text(),
    "json": json.dumps(_RECORDS, indent=2),
    "compact json": json.dumps(_RECORDS, separators=(",", ":")),
    "base64": base64.b64encode(_random.randbytes(900)).decode(),
    "chinese": CHINESE * 20,
}


@pytest.fixture(scope="module", params=["HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/xlm-roberta-base"])
def count(request):
    tokenizer = Tokenizer.from_file(hf_hub_download(request.param, "tokenizer.json")).compile()
    return lambda text: len(tokenizer.encode(text).ids)


@pytest.mark.parametrize("kind", TEXTS)
def test_the_estimate_is_high_but_not_wasteful(count, kind):
    real = count(TEXTS[kind])
    assert real <= estimate_tokens(TEXTS[kind]) <= 3 * real


def test_a_memory_budget_holds_in_real_tokens(count, sqlite_service):
    for kind, text in TEXTS.items():
        for number in range(10):
            sqlite_service.remember(f"{number}: {text[60 * number :][:60]}", kind, slot=f"k{number}")
        request = sqlite_service.ask("Hello", "s1", kind, budget_tokens=1000)["request"]
        pinned = request["messages"][0]["content"][0]["text"]
        policy = sqlite_service.get("policy")
        assert 50 < count(pinned) <= 1000 * policy["pinned_tokens"] // policy["budget_tokens"]
