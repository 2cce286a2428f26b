"""Run mem0 on a data folder with no language model, and print its times and rankings as JSON.

Use the Python of an environment built by mem0_env.sh.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import redirect_stdout
from importlib.metadata import version
from pathlib import Path

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def read_lines(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def open_memory(folder):
    # mem0 reads these on import. It builds an OpenAI client, which `infer=False` never calls.
    os.environ.update(
        MEM0_TELEMETRY="False",
        MEM0_DIR=str(folder),
        OPENAI_API_KEY="unused",
        OPENAI_BASE_URL="http://127.0.0.1:0",
    )
    from fastembed import SparseTextEmbedding
    from mem0 import Memory
    from spacy.lang.en.stop_words import STOP_WORDS

    store = {"path": str(folder / "qdrant"), "embedding_model_dims": 384}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "qdrant", "config": store},
            "embedder": {"provider": "huggingface", "config": {"model": MODEL}},
            "history_db_path": str(folder / "history.db"),
        }
    )
    # The encoder's download is only stop words, and mem0 drops spaCy's before it encodes anyway.
    (folder / "english.txt").write_text("\n".join(sorted(STOP_WORDS)), encoding="utf-8")
    memory.vector_store._bm25_encoder = SparseTextEmbedding("Qdrant/bm25", specific_model_path=str(folder))
    return memory


def require_keyword_search(memory):
    """mem0 goes on quietly without it, which would flatter the comparison. This also loads its models."""
    owner = {"user_id": "warm-up"}
    memory.add("The children bought apples.", infer=False, **owner)
    memory.search("What did the children buy?", filters=owner)
    if not memory.vector_store.keyword_search("child", filters=owner):
        sys.exit("mem0's keyword search or its lemmatiser is off")
    memory.delete_all(**owner)


def ingest(memory, messages):
    start = time.perf_counter()
    for message in messages:
        speaker = f"{message['name']}: " if message.get("name") else ""
        memory.add(
            {"role": message["role"], "content": speaker + message["content"]},
            user_id=message["user_id"],
            metadata={"source": message["id"]},
            infer=False,
        )
    return time.perf_counter() - start


def answer(memory, question, limit):
    start = time.perf_counter()
    found = memory.search(question["query"], filters={"user_id": question["user_id"]}, top_k=limit)
    seconds = time.perf_counter() - start
    results = [{"id": hit["metadata"]["source"], "length": len(hit["memory"])} for hit in found["results"]]
    return {**question, "seconds": seconds, "results": results}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of USER.messages.jsonl and USER.questions.jsonl")
    parser.add_argument("--limit", type=int, default=20, help="results to ask for")
    parser.add_argument("--users", type=int, help="take only the first N users, by file name")
    arguments = parser.parse_args()

    files = sorted(arguments.data.glob("*.messages.jsonl"))[: arguments.users]
    if not files:
        parser.error(f"no *.messages.jsonl in {arguments.data}")
    messages, questions = [], []
    for file in files:
        messages += read_lines(file)
        questions += read_lines(file.with_name(file.name.replace(".messages.", ".questions.")))

    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        memory = open_memory(Path(folder))
        require_keyword_search(memory)
        report = {
            "system": f"mem0ai {version('mem0ai')}",
            "messages": len(messages),
            "ingest_seconds": ingest(memory, messages),
            "questions": [answer(memory, question, arguments.limit) for question in questions],
        }
        memory.vector_store.client.close()
    print(json.dumps(report))


if __name__ == "__main__":
    main()
