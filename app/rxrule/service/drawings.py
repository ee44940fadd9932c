"""Reports and figures, each drawn once and then kept for a while."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

_MOST_KEPT = 32


@dataclass
class _Drawing:
    lock: threading.Lock = field(default_factory=threading.Lock)
    content: Any = None


class Drawings:
    """Unlike `lru_cache`, callers that come together wait for one of them to draw."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: OrderedDict[Hashable, _Drawing] = OrderedDict()

    def get[Content](self, key: Hashable, draw: Callable[[], Content]) -> Content:
        with self._lock:
            drawing = self._kept.setdefault(key, _Drawing())
            self._kept.move_to_end(key)
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
        with drawing.lock:
            if drawing.content is None:
                drawing.content = draw()
            content: Content = drawing.content
            return content
