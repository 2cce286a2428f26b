"""Fit the shipped heads again, to the shipped examples and to the first three users of Memora.

python -m benchmarks.fit_heads MEMORA [--model NAME]
"""

import argparse
import random
from collections import defaultdict
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from benchmarks.serving import read_lines
from foreword.index.embedder import Embedder
from foreword.index.signature import Entry, sign, unpack
from foreword.language import training
from foreword.language.heads import Heads, Reader, text_features
from foreword.language.network import fit_network
from foreword.language.pairs import Side, describe_pairs
from foreword.language.statements import KEEP
from foreword.language.training import Example
from foreword.settings import DEFAULT_MODEL

FITTED_USERS = 3  # the others are left for measuring
TALK_SAMPLE = 7_000
NEAREST = 24  # by meaning, and as many by shared terms, as the link job finds them
CATEGORIES = {"preference": "preference", "goal": "preference", "todo_list": "task", "calendar_event": "task"}
CATEGORIES |= {"food_expenses": "event", "step_tracker": "event", "draft": "fact"}


def memora_examples(folder):
    """In sessions that draft a document, unlabelled turns are left out, as they tell things too."""
    labels = {(label["user_id"], label["id"]): label for label in read_lines(folder, "labels", FITTED_USERS)}
    turns = [m for m in read_lines(folder, "messages", FITTED_USERS) if m["role"] == "user"]
    labelled = [(turn, labels.get((turn["user_id"], turn["id"]))) for turn in turns]
    drafts = {(t["user_id"], t["session_id"]) for t, label in labelled if label and label["kind"] == "draft"}
    told, talk = [], []
    for turn, label in labelled:
        if label is None and (turn["user_id"], turn["session_id"]) in drafts:
            continue
        if label is None:
            talk.append(Example(turn["content"], "talk"))
        else:
            category = CATEGORIES[label["kind"]]
            is_done = category == "task" and label["change"] == "delete"
            told.append(Example(turn["content"], "done" if is_done else category, label["change"] != "add"))
    return told + random.Random(0).sample(talk, TALK_SAMPLE)


def memora_histories(folder):
    """For each user, the labelled messages in order, each with its subjects."""
    subjects = defaultdict(set)
    for number, subject in enumerate(read_lines(folder, "subjects", FITTED_USERS)):
        for id in subject["statements"]:
            subjects[subject["user_id"], id].add(number)
    drafts = {
        (x["user_id"], x["id"]) for x in read_lines(folder, "labels", FITTED_USERS) if x["kind"] == "draft"
    }
    histories = defaultdict(list)
    for message in read_lines(folder, "messages", FITTED_USERS):
        if (key := (message["user_id"], message["id"])) in subjects or key in drafts:
            histories[message["user_id"]].append((message["content"], subjects.get(key, set())))
    return list(histories.values())


def invented_histories(updates, count, seed):
    """Users who state a few things, or many, and later change some of them."""
    chance, by_subject = random.Random(seed), defaultdict(list)
    for update in updates:
        by_subject[update.subject].append(update)
    for _ in range(count):
        # Statements of one category are the hardest to tell apart.
        category = chance.choice([None, chance.choice(updates).category])
        subjects = sorted(name for name, its in by_subject.items() if category in (None, its[0].category))
        size = min(chance.choice([2, 2, 2, 2, 3, 3, 3, 5, 5, 10, 20, 40]), len(subjects))
        chosen = [chance.choice(by_subject[subject]) for subject in chance.sample(subjects, size)]
        timed = []
        for update in chosen:
            first, second = sorted([chance.random(), chance.random()])
            kept = chance.choice([(1, 1), (1, 1), (1, 0), (1, 0), (1, 0), (0, 1)])
            both = [(first, update.earlier, {update.subject}), (second, update.later, {update.subject})]
            timed += [each for each, is_kept in zip(both, kept, strict=True) if is_kept]
        yield [(text, subjects) for _, text, subjects in sorted(timed)]


def pairs_of(history, side_of, subjects):
    """Each statement against the nearest of those before it: the features, and both positions."""
    sides = [side_of(text) for text, _ in history]
    pool = unpack([side.signature for side in sides])
    terms = [set(each.tolist()) for each in np.split(pool.terms, pool.headers["terms"].cumsum()[:-1])]
    holders = defaultdict(list)
    for position, side in enumerate(sides):
        shared = np.zeros(position)
        for term in terms[position]:
            shared[holders[term]] += np.log(1 + position / (len(holders[term]) + 0.5))
            holders[term].append(position)
        by_meaning = np.argsort(-pool.vectors[:position] @ pool.vectors[position])[:NEAREST]
        nearest = sorted({*by_meaning, *(at for at in np.argsort(-shared)[:NEAREST] if shared[at])})
        if nearest:
            rows = describe_pairs(subjects, side, [sides[at] for at in nearest])
            yield from ((row, at, position) for row, at in zip(rows, nearest, strict=True))


def fit_link(reader, folder):
    """Each half of the updates is described by what the other half taught, as unseen ones will be."""

    @cache
    def side_of(text):
        reading = reader.read(text)
        [signature] = sign(reader.embedder, [Entry(text, "user", None, datetime(2025, 1, 1, tzinfo=UTC))])
        return Side(signature, reading.category, reading.change, is_later=False), reading.worth

    @cache
    def vector(text):
        return text_features(reader.embedder, text)[: reader.embedder.size]

    chance = random.Random(0)

    def blurred(text):
        """The heads have seen these texts, and are less sure of others."""
        side = side_of(text)[0]
        change = side.change if chance.random() < 0.8 else chance.random()
        category = (
            side.category if chance.random() < 0.85 else chance.choice(["fact", "profile", "preference"])
        )
        return side._replace(change=change, category=category)

    updates = training.updates()
    chance.shuffle(updates)
    kept = [[each for each in history if side_of(each[0])[1] >= KEEP] for history in memora_histories(folder)]
    described = [(history, reader.heads.subjects) for history in kept for _ in range(2)]
    for half in (0, 1):
        learned = training.fit_subjects(updates[1 - half :: 2], [Example("any", "talk")], vector)
        subjects = reader.heads.subjects._replace(projection=learned.projection)
        described += [(history, subjects) for history in invented_histories(updates[half::2], 700, half)]
    rows, classes = [], []
    for history, subjects in described:
        for row, earlier, later in pairs_of(history, blurred, subjects):
            if history[earlier][1] or history[later][1]:
                rows.append(row)
                classes.append(bool(history[earlier][1] & history[later][1]))
    return fit_network(np.array(rows), classes, width=24, epochs=12)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memora", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    embedder = Embedder(arguments.model)
    heads = training.fit_heads(embedder, None, memora_examples(arguments.memora))
    link = fit_link(Reader(embedder, heads), arguments.memora)
    file = files("foreword.language") / "fitted" / f"{embedder.space}.npz"
    file.write_bytes(Heads(**vars(heads) | {"link": link}).to_bytes())
    print(f"wrote {file.name}")


if __name__ == "__main__":
    main()
