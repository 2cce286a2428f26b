"""A context while others write, and while the index is down."""

from itertools import count

from foreword.errors import IndexUnavailable
from foreword.prompt import context as assembly
from foreword.prompt.recalled import unchanged_since
from foreword.recall.ask import Ask
from foreword.store.keys import public_id
from foreword.store.users import Access, find_user
from tests.harness import extends, prompt_text


def interrupt_every_search(monkeypatch, write):
    """So that every plan made without the lock is void before it is recorded."""
    recall = assembly.recall

    def recall_then_write(*arguments):
        recalled = recall(*arguments)
        write()
        return recalled

    monkeypatch.setattr(assembly, "recall", recall_then_write)


def test_a_slot_that_keeps_changing_does_not_fail_a_context(service, monkeypatch):
    service.remember("The kiln fires on Thursdays")
    service.remember("Step 0", slot="state")
    steps = count(1)
    interrupt_every_search(monkeypatch, lambda: service.remember(f"Step {next(steps)}", slot="state"))
    context = service.ask("When does the kiln fire?", "s1")
    assert "Thursdays" in prompt_text(context)
    assert f"Step {next(steps) - 1}" in prompt_text(context)
    assert not context["degraded"]
    assert service.get(f"receipts/{context['receipt_id']}")["request"] == context["request"]


def test_an_erasure_that_races_with_a_context_wins(service, monkeypatch):
    service.pin_nothing()
    words = ["pomegranate", "tamarind", "persimmon"]
    left = {word: service.remember(f"The alarm word is {word}")["id"] for word in words}
    interrupt_every_search(monkeypatch, lambda: service.call("DELETE", f"memories/{left.popitem()[1]}"))
    context = service.ask("What is the alarm word?", "s1")
    assert [word for word in words if word in prompt_text(context)] == list(left) == ["pomegranate"]
    assert not service.stores("tamarind")


def test_a_search_that_is_reused_drops_a_folded_repeat_that_was_since_removed(sqlite_service):
    service, words = sqlite_service, "How hot does the kiln get?"
    for session in ("s1", "s2"):
        service.say(words, session=session)
    service.settle()
    with service.engine.db.read() as connection:
        user = find_user(connection, Access(), "ada")
        recalled = assembly.recall(service.engine, connection, user, Ask("kiln", service.now(), 5))
    kept, repeat = recalled.rows()
    service.call("DELETE", f"memories/{public_id(repeat.key)}")
    with service.engine.db.read() as connection:
        assert unchanged_since(connection, recalled).rows() == [kept]


def test_a_degraded_turn_gets_its_memory_when_the_index_is_back(sqlite_service, monkeypatch):
    service = sqlite_service
    service.pin_nothing()
    service.remember("The kiln fires on Thursdays")
    service.settle()

    def down(*_):
        raise IndexUnavailable("down")

    with monkeypatch.context() as outage:
        outage.setattr(service.engine.index, "search", down)
        first, again = service.ask("When does the kiln fire?", "s1"), service.context()
    assert first["degraded"]
    assert again == first
    healed = service.context()
    assert (healed["degraded"], healed["rebuilt"]) == (False, ["recalled"])
    assert "Thursdays" in prompt_text(healed)
    assert extends(service.ask("Thanks!", "s1"), healed)
