"""A call is written once, as a generator of requests and pauses. These run it, blocking or awaiting."""

import time
from collections.abc import Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

import httpx2

P = ParamSpec("P")
T = TypeVar("T")

# A request is answered with its response or its RequestError; a number is seconds to pause.
Steps = Generator[httpx2.Request | float, Any, T]


class Blocking:
    _http: httpx2.Client

    def _run(self, steps: Steps[T]) -> T:
        outcome: object = None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            if isinstance(step, httpx2.Request):
                try:
                    outcome = self._http.send(step)
                except httpx2.RequestError as error:
                    outcome = error
            else:
                time.sleep(step)


class Awaiting:
    _http: httpx2.AsyncClient

    async def _run(self, steps: Steps[T]) -> T:
        import anyio

        outcome: object = None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            if isinstance(step, httpx2.Request):
                try:
                    outcome = await self._http.send(step)
                except httpx2.RequestError as error:
                    outcome = error
            else:
                await anyio.sleep(step)


class operation(Generic[P, T]):
    """Makes steps a plain method of a `Blocking` class, and a coroutine method of an `Awaiting` one."""

    def __init__(self, describe: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self._describe = describe
        self.__doc__ = describe.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        describe = self._describe.__get__(instance)

        def blocking(*args: Any, **kwargs: Any) -> Any:
            return instance._run(describe(*args, **kwargs))

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await blocking(*args, **kwargs)

        return wraps(describe)(awaiting if isinstance(instance, Awaiting) else blocking)
