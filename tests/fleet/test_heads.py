"""Heads are shipped for few embedding models. A store on any other fits its own."""

import logging

from tests.facts.conversation import facts, texts
from tests.fleet.models import lookup_model
from tests.harness import Service
from tests.services import eventually

TOLD = ["I am allergic to peanuts.", "Always answer in French."]


def test_a_store_on_another_model_fits_its_heads_once(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "foreword.reader")
    model = lookup_model(tmp_path, 96)
    for user in ("ada", "bo"):
        monkeypatch.setattr("foreword.reader._heads", {})  # as in a new process
        with Service(tmp_path / "data", embedding_model=model) as service:
            service.say(*TOLD, "What is the capital of Peru?", "Thanks!", user=user)
            eventually(lambda: not service.get("status")["pending"], "the heads to be fitted", timeout=100)
            assert texts(facts(service, user=user)) == TOLD
    assert caplog.text.count("fitting heads") == 1
