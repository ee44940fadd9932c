"""What one API process holds, and passes to every operation."""

from collections.abc import Callable

import sqlalchemy as sa

from rxrule.service.cache import ModelCache
from rxrule.service.drawings import Drawings
from rxrule.service.jobs.fits import Fits
from rxrule.service.jobs.queue import Queue
from rxrule.service.settings import Settings


class Service:
    def __init__(self, settings: Settings, engine: sa.Engine):
        self.settings = settings
        self.engine = engine
        self.fits = Fits(engine, Queue(engine))
        self.cache = ModelCache(engine, settings.cached_models)
        self.drawings = Drawings()
        # `serve` tells its own workers of each new fit, so that they need not keep looking for one.
        self.announce_fit: Callable[[], None] = lambda: None
        # Set at shutdown, to end the requests that are waiting for a fit.
        self.stopping = False
