"""Schemathesis against the served document. FOREWORD_TEST_EXAMPLES=100 makes it a long run."""

import os
import re

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from tests.operations.routes import TALK, furnish

EXAMPLES = int(os.environ.get("FOREWORD_TEST_EXAMPLES", 3))


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)  # the stricter of the two
def test_generated_requests_cause_no_500_and_every_reply_matches_its_type(service):
    calls = furnish(service)
    schema = schemathesis.openapi.from_dict(service.http.get("/openapi.json").json())
    wanted = [
        checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]

    def fuzz(operation, ids):
        @seed(1)
        @settings(
            max_examples=EXAMPLES,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(st.sampled_from(GenerationMode).flatmap(operation.as_strategy), st.booleans())
        def run(case, as_generated):
            if not as_generated:  # with real ids, it gets past the first look-up
                case.path_parameters = ids
                for fields in (case.query, case.body):
                    if isinstance(fields, dict):
                        fields.update({name: id for name, id in TALK.items() if name in fields})
            headers = {"Authorization": service.http.headers["Authorization"]}
            case.call_and_validate(base_url=service.url, headers=headers, checks=wanted, timeout=60)

        run()

    operations = {call.route: schema[call.route.split()[1]][call.route.split()[0]] for call in calls}
    for call in calls:  # valid calls on real data give the fullest replies
        response = call.send(service.http, {})
        case = operations[call.route].Case(path_parameters=call.path_parameters)
        case.validate_response(response, checks=wanted)
    for route, call in {call.route: call for call in furnish(service)}.items():
        fuzz(operations[route], call.path_parameters)
    service.settle()


def test_the_document_suits_a_generator(sqlite_service):
    def schemas(node):
        if isinstance(node, dict | list):
            yield from [node] if isinstance(node, dict) and isinstance(node.get("type"), str) else []
            for child in node.values() if isinstance(node, dict) else node:
                yield from schemas(child)

    document = sqlite_service.http.get("/openapi.json").json()
    ids = [
        operation["operationId"] for methods in document["paths"].values() for operation in methods.values()
    ]
    assert len(set(ids)) == len(ids)
    assert [id for id in ids if not re.fullmatch("[a-z]+(_[a-z]+)*", id)] == []
    for schema in schemas(document):
        assert schema["type"] == "string" or "maxLength" not in schema, schema
        assert schema["type"] != "object" or schema.keys() & {"properties", "additionalProperties"}, schema
