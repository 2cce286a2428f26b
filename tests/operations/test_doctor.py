import json

import pytest

from tests.services import Redis, free_port
from tests.standins.qdrant import QdrantStandIn

SECRET = "tangerine-seventeen"


def failures(ran):
    found = {finding["check"]: finding["detail"] for finding in json.loads(ran.out) if not finding["ok"]}
    assert ran.status == bool(found)
    assert "tangerine" not in ran.out + ran.err
    return found


def test_a_folder_is_checked_while_it_is_served(foreword, sqlite_service):
    data = sqlite_service.data
    sqlite_service.say("The kayak is yellow.")
    sqlite_service.settle()
    assert failures(foreword("doctor", "--json", data=data)) == {}
    assert set(failures(foreword("doctor", "--json", data=data, embedding_model=data))) == {"model"}

    with sqlite_service.engine.db.write() as connection:
        connection.exec_driver_sql("UPDATE spaces SET space = 'of another model'")
    assert "foreword reindex" in failures(foreword("doctor", "--json", data=data))["vectors"]
    with sqlite_service.engine.db.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    assert "999" in failures(foreword("doctor", "--json", data=data))["schema"]


def test_a_missing_folder_is_not_made(foreword, tmp_path):
    ran = foreword("doctor", data=tmp_path / "absent")
    assert (ran.status, "FAILED folder" in ran.out) == (1, True)
    assert not (tmp_path / "absent").exists()


@pytest.mark.filterwarnings("ignore:Api key is used with an insecure connection")
def test_each_connection_of_a_fleet_is_checked_and_no_password_is_shown(foreword, postgres):
    url = postgres.create_database()
    with Redis() as redis, QdrantStandIn(api_key=SECRET) as qdrant:
        fleet = {
            "database_url": url,
            "redis_url": redis.url,
            "qdrant_url": qdrant.url,
            "qdrant_api_key": SECRET,
        }

        def check(**changed):
            return failures(foreword("doctor", "--json", **fleet | changed))

        assert set(check()) == set(check()) == {"schema"}  # the first check did not migrate
        foreword("keys", "create", **fleet)
        assert check() == {}

        refused = check(qdrant_api_key="tangerine", redis_url=redis.url.replace("//", f"//ops:{SECRET}@"))
        assert ("401" in refused["qdrant"], "password" in refused["redis"]) == (True, True)
        qdrant.version = "1.18.3"
        assert "too old" in check()["qdrant"]
    closed = url.replace("postgres@", f"postgres:{SECRET}@").replace(str(postgres.port), str(free_port()), 1)
    assert set(check(database_url=closed)) == {"database", "redis", "qdrant"}
    unescaped = foreword("doctor", **fleet | {"database_url": closed.replace(SECRET, f"a@{SECRET}")})
    assert ("%40" in unescaped.err, SECRET in unescaped.err) == (True, False)
