import multiprocessing

from foreword.settings import Settings
from foreword.store.opening import open_database


def open_with_the_others(url, barrier):
    settings = Settings().model_copy(update={"database_url": url})
    barrier.wait()
    open_database(settings).close()


def test_processes_that_start_together_all_get_the_schema(postgres):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["foreword.store.opening", "psycopg"])
    arguments = (postgres.create_database(), context.Barrier(4))
    processes = [context.Process(target=open_with_the_others, args=arguments) for _ in range(4)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 4
