"""Which of a worker's jobs may run together."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Place:
    alone: bool


class Turns:
    """In order of arrival, so that a stream of short jobs cannot keep out one that must run alone."""

    def __init__(self) -> None:
        self._line: list[Place] = []
        self._changed = threading.Condition()

    @contextmanager
    def join(self, *, alone: bool) -> Iterator[Place]:
        place = Place(alone)
        with self._changed:
            self._line.append(place)
        try:
            yield place
        finally:
            with self._changed:
                self._line.remove(place)
                self._changed.notify_all()

    def may_run(self, place: Place) -> bool:
        with self._changed:
            return not any(place.alone or other.alone for other in self._line[: self._line.index(place)])

    def wait(self, place: Place) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.may_run(place))
