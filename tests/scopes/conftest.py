import uuid

import pytest

from tests.harness import Service, prompt_text


class Person:
    """One user of a service, who talks in scopes."""

    def __init__(self, service, name=None):
        self.service, self.name = service, name or uuid.uuid4().hex

    def say(self, scope, *messages, session=None, **fields):
        session = session or uuid.uuid4().hex
        self.service.say(*messages, user=self.name, session=session, scope=scope, **fields)
        self.service.settle()
        return session

    def prompt(self, scope, question="Hello.", **fields):
        """That of a new session."""
        return prompt_text(self.service.context(self.name, self.say(scope, question), **fields))

    def remember(self, scope, text, **fields):
        return self.service.remember(text, self.name, scope=scope, **fields)

    def found(self, query, **fields):
        return [result["text"] for result in self.service.search(query, self.name, **fields)]

    def memories(self, **filters):
        return self.service.memories(self.name, **filters)

    def post(self, path, **body):
        return self.service.http.post(f"/v1/{path}", json={"user_id": self.name} | body)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("scopes") / "data") as service:
        yield service


@pytest.fixture
def ada(shared):
    return Person(shared)
