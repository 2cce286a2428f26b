"""What naming a large collection does to a context: its time, and how much of the user's own it recalls.

    python -m benchmarks.handbook DATA --passages 100000

DATA holds `locomo/`, whose users ask their own questions, `beam/`, whose replies fill the collection, and
`xquad/`, whose English articles are put as documents and then asked about. Only a few thousand pieces of the
filling are embedded. Each of its passages joins two of them, and its signature is made from theirs.
"""

import argparse
import json
import random
import time
from collections import defaultdict
from datetime import datetime
from itertools import groupby
from pathlib import Path
from statistics import fmean, median

import numpy as np

from benchmarks.replaying import replay
from benchmarks.serving import read_lines, timed
from benchmarks.truth import by_user, send
from foreword.curation.documents import put_document
from foreword.forget.erasure import Rewind, rewind
from foreword.index.points import SIGNATURE_VERSION, refill
from foreword.index.signature import Entry, sign, unpack
from foreword.ingest.documents import NewDocument
from foreword.prompt.receipts import get_receipt
from foreword.store.keys import loose_key
from foreword.store.lines import one_line
from foreword.store.memories import Change
from foreword.store.owners import ensure_collection
from foreword.store.tables import signatures
from foreword.store.users import Access
from foreword.text.passages import split_sentences

NAME = "handbook"
DOCUMENT_PASSAGES = 1_000
PARAGRAPH_SENTENCES = 4


def joined(first, second):
    """The signature of two texts in a row."""
    pair = unpack([first, second])
    header = pair.headers[:1].copy()
    header["terms"], header["sketches"] = pair.headers["terms"].sum(), pair.headers["sketches"].sum()
    whole = pair.vectors.sum(axis=0)
    vector = np.round(whole * (127 / np.abs(whole).max())).astype(np.int8)
    return b"".join(part.tobytes() for part in (header, vector, pair.terms, pair.sketches))


def fill(run, source, count, rng):
    engine = run.engine
    replies = (message["content"] for message in source if message["role"] == "assistant")
    sentences = sorted(
        {each for reply in replies for each in split_sentences(reply) if 150 < len(each) < 350}
    )
    pieces = rng.sample(sentences, min(max(count // 50, 200), len(sentences)))
    signed = sign(engine.embedder, [Entry(piece, "document", None, run.now) for piece in pieces])
    for start in range(0, count, DOCUMENT_PASSAGES):
        common = {"kind": "episodic", "form": "passage", "role": "document", "document": f"part{start}.md"}
        pairs = [rng.sample(range(len(pieces)), 2) for _ in range(min(DOCUMENT_PASSAGES, count - start))]
        drafts = [
            common
            | {
                "key": loose_key(start + n << 40),
                "position": n,
                "unindexed": None,
                "text": f"{pieces[a]} {pieces[b]}",
            }
            for n, (a, b) in enumerate(pairs)
        ]
        with engine.db.write(durable=False) as connection:
            collection = ensure_collection(connection, Access(), NAME, run.now)
            Change(connection, collection, run.now, "api").insert(drafts, None)
            owned = collection.owns | {"space": engine.space, "version": SIGNATURE_VERSION}
            rows = [
                owned | {"memory": draft["key"], "signature": joined(signed[a], signed[b])}
                for draft, (a, b) in zip(drafts, pairs, strict=True)
            ]
            connection.execute(signatures.insert(), rows)
    after = -1
    while after is not None:
        after = refill(engine.db, engine.index, engine.space, after)


def put_articles(run, sentences):
    for article, own in groupby(sentences, lambda sentence: sentence["session_id"]):
        said = [sentence["content"] for sentence in own]
        paragraphs = (
            " ".join(said[n : n + PARAGRAPH_SENTENCES]) for n in range(0, len(said), PARAGRAPH_SENTENCES)
        )
        put_document(
            run.engine, Access(), NewDocument(collection=NAME, name=article, text="\n\n".join(paragraphs))
        )
    run.work()


def ask(run, user, session, query, collections):
    """The seconds that the context took, the context, and the messages behind its memories."""
    [id] = run.add(user, session, {"role": "user", "content": query})
    seconds, context = timed(run.context, user, session, collections=collections)
    receipt = get_receipt(run.engine, Access(), context["receipt_id"])
    rewind(run.engine, Access(), Rewind(user_id=user, session_id=session, message_id=id, keep=False))
    return seconds, context, set().union(*run.sources(receipt["pinned"] + receipt["recalled"]))


def ask_of_their_own(run, questions, rng):
    figures = defaultdict(list)
    for number, question in enumerate(questions):
        run.now = max(run.now, datetime.fromisoformat(question["at"]))
        for case, collections in rng.sample([("without", []), ("with", [NAME])], 2):  # neither is always warm
            seconds, context, shown = ask(
                run, question["user_id"], f"{case} {number}", question["query"], collections
            )
            figures[f"ms {case}"].append(1000 * seconds)
            figures[f"own recall {case}"].append(100 * fmean(id in shown for id in question["evidence"]))
            figures[f"memory tokens {case}"].append(context["tokens"]["memory"])
    return {
        name: (median if name.startswith("ms") else fmean)(values) for name, values in sorted(figures.items())
    }


def ask_of_the_articles(run, user, questions, sentences):
    said, found = {sentence["id"]: one_line(sentence["content"]) for sentence in sentences}, []
    for number, question in enumerate(questions):
        _, context, _ = ask(run, user, f"article {number}", question["query"], [NAME])
        prompt = "".join(block["text"] for block in context["request"]["messages"][0]["content"])
        found.append(100 * fmean(said[id] in prompt for id in question["evidence"]))
    return fmean(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--users", type=int, default=2)
    parser.add_argument("--questions", type=int, default=300, help="of each kind")
    parser.add_argument("--articles", type=int, default=24)
    options, rng = parser.parse_args(), random.Random(0)

    def some(questions):
        answerable = [question for question in questions if question["evidence"]]
        return rng.sample(answerable, min(options.questions, len(answerable)))

    talks = by_user(read_lines(options.data / "locomo", "messages", options.users))
    sentences = by_user(read_lines(options.data / "xquad", "messages"))["xquad-en"]
    articles = list(dict.fromkeys(sentence["session_id"] for sentence in sentences))[: options.articles]
    sentences = [sentence for sentence in sentences if sentence["session_id"] in articles]
    ids = {sentence["id"] for sentence in sentences}
    asked = by_user(read_lines(options.data / "xquad", "questions"))["xquad-en"]
    about = [each for each in asked if each["category"] == "en" and ids.issuperset(each["evidence"])]
    with replay("compress") as run:
        started = time.perf_counter()
        fill(run, read_lines(options.data / "beam", "messages"), options.passages, rng)
        figures = {"seconds to fill": time.perf_counter() - started}
        for user, messages in talks.items():
            send(run, user, messages)
        put_articles(run, sentences)
        figures["seconds to optimise"] = timed(run.engine.index.optimize)[0]
        figures |= ask_of_their_own(
            run, some(read_lines(options.data / "locomo", "questions", options.users)), rng
        )
        figures["times as long"] = figures["ms with"] / figures["ms without"]
        figures["article recall"] = ask_of_the_articles(run, next(iter(talks)), some(about), sentences)
    print(
        json.dumps(
            {"passages": options.passages} | {name: round(x, 2) for name, x in figures.items()}, indent=2
        )
    )


if __name__ == "__main__":
    main()
