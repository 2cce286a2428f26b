"""Fit a model's own ranker to LoCoMo and every third article of XQuAD, and measure it on the other articles.

python -m benchmarks.languages fit DATA [--model multilingual]       writes the shipped ranker
python -m benchmarks.languages measure DATA [--model multilingual]
"""

import argparse
import os
from collections import defaultdict
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.replaying import replay
from benchmarks.serving import read_lines
from benchmarks.truth import by_user, score_questions, send
from foreword.cli.store import throwaway_engine
from foreword.learn import fitting, labels
from foreword.learn.dataset import load, read_dataset
from foreword.learn.evaluation import FIRST_SOURCES
from foreword.recall.ranker import Ranker
from foreword.recall.search import Search, search
from foreword.store.keys import session_of
from foreword.store.users import Access

# Neither data set has an assistant or a request for advice, so these stay as the default model has them.
UNEXERCISED = ("machine", "gives_preference")


def fitted_articles(sessions):
    return set(sorted(set(sessions), key=lambda name: (len(name), name))[::3])


def without_its_article(example):
    """What having no answer looks like. Another user would not do, as all have the same articles."""
    sessions = session_of(example.keys)
    kept = np.flatnonzero(~np.isin(sessions, sessions[example.useful > 0]))
    signatures = [example.signatures[position] for position in kept]
    return replace(example, keys=example.keys[kept], signatures=signatures, useful=example.useful[kept])


def fit(data, model):
    locomo, xquad = read_dataset(data / "locomo"), read_dataset(data / "xquad")
    articles = fitted_articles(session for _, session, _ in xquad.messages)
    asked = [replace(each, stranger=None) for each in xquad.questions if min(each.evidence)[0] in articles]
    datasets = [locomo, replace(xquad, questions=asked)]
    with throwaway_engine(model=model) as engine:
        for dataset in datasets:
            load(engine, dataset)
        examples = labels.from_questions(engine, datasets)
    examples += [without_its_article(each) for each in examples if each.source == "xquad" and each.answers][
        ::2
    ]
    default = Ranker.shipped()
    fitted = fitting.fit(Path(model).name, examples, default, from_scratch=False)
    weights = fitted.ranker.weights | {name: default.weights[name] for name in UNEXERCISED}
    file = files("foreword.recall") / f"ranker.{engine.space}.json"
    file.write_text(fitted.ranker.model_copy(update={"weights": weights}).to_json())
    print(f"wrote {file.name}\nin folds by user: {fitted.held_out}\nthe default ranker: {fitted.current}")


def recall_at_10(run, question):
    request = Search(user_id=question["user_id"], query=question["query"], limit=30, budget_tokens=10**6)
    results = search(run.engine, Access(read_only=True), request)["results"]
    sources = list(dict.fromkeys(source["message_id"] for each in results for source in each["sources"]))
    return 100 * fmean(id in sources[:FIRST_SOURCES] for id in question["evidence"])


def measure(data, model):
    os.environ["FOREWORD_EMBEDDING_MODEL"] = model
    figures, questions = defaultdict(list), by_user(read_lines(data / "xquad", "questions"))
    for user, messages in by_user(read_lines(data / "xquad", "messages")).items():
        articles = fitted_articles(message["session_id"] for message in messages)
        seen = {message["id"] for message in messages if message["session_id"] in articles}
        unseen = [question for question in questions[user] if seen.isdisjoint(question["evidence"])]
        with replay() as run:
            send(run, user, messages)
            for question in unseen:
                figures[f"R@10: {question['category']}"].append(recall_at_10(run, question))
            score_questions(run, user, unseen, [], figures)
    for name, values in sorted(figures.items()):
        print(f"{name}: {fmean(values):.1f} (of {len(values)})")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["fit", "measure"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="multilingual")
    arguments = parser.parse_args()
    {"fit": fit, "measure": measure}[arguments.step](arguments.data, arguments.model)


if __name__ == "__main__":
    main()
