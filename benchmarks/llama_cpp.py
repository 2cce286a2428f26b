"""A conversation through the gateway to llama.cpp, in each protocol, and the share that its cache reused.

    python -m benchmarks.llama_cpp LLAMA_SERVER smollm2.gguf [--turns 12]

`gguf_model.py` makes the model. Each protocol has a new server, so none gains from another's cache.
"""

import argparse
import json
import re
import subprocess
from contextlib import contextmanager
from itertools import cycle, islice

import anthropic
import httpx2
import openai

from benchmarks.gateway import PROTOCOLS, gateway_to, stored_turns
from benchmarks.serving import KEY
from tests.services import eventually, free_port

SYSTEM = "You are a travel agent. Be brief."
EARLIER = [
    "I am allergic to shellfish.",
    "My sister Ines lives in Porto.",
    "I get seasick on small boats.",
    "We stayed at a noisy hotel by the station last spring.",
    "The tram up to the castle was the best part of Lisbon.",
    "The museum of tiles was closed on the Monday that we went.",
]
QUESTIONS = [
    "Where should I eat tonight?",
    "Which hotel should I avoid?",
    "Is a river cruise a good idea?",
    "Which museum should I try again?",
    "Whom could I visit in the north?",
    "How do I get up to the castle?",
]
REPLY_TOKENS = 40


@contextmanager
def llama_server(program, model, port):
    command = [program, "--model", model, "--port", str(port), "--parallel", "1", "--ctx-size", "8192"]
    command += ["--host", "127.0.0.1", "--temp", "0", "--threads", "2", "--metrics"]

    def is_up():
        assert process.poll() is None, "llama.cpp has stopped"
        try:
            return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
        except httpx2.TransportError:
            return False

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(is_up, "llama.cpp to start", timeout=300)
            yield
        finally:
            process.terminate()


def ask(protocol, url, history):
    """The reply's text, streamed through the vendor's SDK."""
    options = {"api_key": "unused", "default_headers": {"X-Foreword-Key": KEY, "X-Foreword-User": protocol}}
    if protocol == "anthropic":
        claude = anthropic.Anthropic(base_url=f"{url}/gateway/anthropic", **options)
        with claude.messages.stream(
            model="m", system=SYSTEM, messages=history, max_tokens=REPLY_TOKENS
        ) as stream:
            return stream.get_final_text()
    gpt = openai.OpenAI(base_url=f"{url}/gateway/openai/v1", **options)
    if protocol == "openai-responses":
        events = gpt.responses.create(
            model="m", instructions=SYSTEM, input=history, max_output_tokens=REPLY_TOKENS, stream=True
        )
        return "".join(event.delta for event in events if event.type == "response.output_text.delta")
    messages, usage = [{"role": "system", "content": SYSTEM}, *history], {"include_usage": True}
    chunks = gpt.chat.completions.create(
        model="m", messages=messages, max_tokens=REPLY_TOKENS, stream=True, stream_options=usage
    )
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


def total(url, series):
    exposition = httpx2.get(f"{url}/metrics", trust_env=False).text
    return int(sum(map(float, re.findall(rf"^{re.escape(series)}\S* (\S+)$", exposition, re.MULTILINE))))


def converse(server, protocol, turns, llama_url):
    url, history = server.environment["FOREWORD_URL"], []
    earlier = [{"role": "user", "content": words} for words in EARLIER]
    server.call("messages", {"user_id": protocol, "session_id": "earlier", "messages": earlier})
    server.wait()
    series = ("prompt_tokens_total", 'prompt_tokens_total{cache="read"}', "prompt_rebuilds_total")
    series += ('gateway_requests_total{memory="used"}',)
    before = [total(url, f"foreword_{name}") for name in series]
    for question in islice(cycle(QUESTIONS), turns):
        history.append({"role": "user", "content": question})
        history.append({"role": "assistant", "content": ask(protocol, url, history)})
        server.wait()
    sent, reused, rebuilds, used = (
        total(url, f"foreword_{n}") - b for n, b in zip(series, before, strict=True)
    )
    stored = sorted(stored_turns(server, protocol))
    assert (used, stored) == (turns, sorted([len(EARLIER), 2 * turns])), (used, stored)
    return {
        "protocol": protocol,
        "prompt_tokens": sent,
        "reused": reused,
        "share": round(reused / sent, 3),
        "computed_by_its_own_count": total(llama_url, "llamacpp:prompt_tokens_total"),
        "rebuilds": rebuilds,
        "first_reply": history[1]["content"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_server")
    parser.add_argument("model")
    parser.add_argument("--turns", type=int, default=12)
    options = parser.parse_args()
    url = f"http://127.0.0.1:{(port := free_port())}"
    with gateway_to(url, f"{url}/v1") as server:
        for protocol in PROTOCOLS:
            with llama_server(options.llama_server, options.model, port):
                print(json.dumps(converse(server, protocol, options.turns, url)), flush=True)


if __name__ == "__main__":
    main()
