"""The scheduler that `celery beat` runs."""

from typing import Any

from celery.beat import Scheduler


class Beat(Scheduler):  # type: ignore[misc]
    """Keeps no file, since SQL knows what has fired. Celery's own waits for a clock that went back."""

    def tick(self, *arguments: Any, **options: Any) -> Any:
        for entry in self.schedule.values():
            if entry.last_run_at > (now := self.app.now()):
                entry.last_run_at, self._heap = now, None
        return super().tick(*arguments, **options)
