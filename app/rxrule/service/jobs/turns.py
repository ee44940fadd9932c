"""Which of a worker's jobs may run together."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class _Ticket:
    alone: bool


class FairLock:
    """A readers-writer lock in order of arrival, so that short jobs cannot keep out one that must run alone."""

    def __init__(self) -> None:
        self._line: list[_Ticket] = []
        self._changed = threading.Condition()

    @contextmanager
    def take(self, *, alone: bool) -> Iterator[None]:
        """Wait until no earlier job needs to be alone or, if this one does, until every earlier job has ended."""
        ticket = _Ticket(alone)
        with self._changed:
            self._line.append(ticket)
            self._changed.wait_for(lambda: self._may_run(ticket))
        try:
            yield
        finally:
            with self._changed:
                self._line.remove(ticket)
                self._changed.notify_all()

    def _may_run(self, ticket: _Ticket) -> bool:
        return not any(ticket.alone or earlier.alone for earlier in self._line[: self._line.index(ticket)])
