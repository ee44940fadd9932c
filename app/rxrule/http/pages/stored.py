"""Stored models and trials, as the pages show them."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.report import wording
from rxrule.report.wording import AnyCard
from rxrule.service import demo
from rxrule.service.operations import datasets, models
from rxrule.service.state import Service
from rxrule.service.store.models import UNFINISHED

PAGE_SIZE = 20
SIMULATED_TRIALS = (demo.DATASET, demo.SECOND_DATASET)


@dataclass(frozen=True)
class ModelEntry:
    row: sa.RowMapping
    card: AnyCard

    @property
    def id(self) -> str:
        return str(self.row["id"])

    @property
    def diagnostic(self) -> bool:
        return isinstance(self.card, DiagnosticCard)

    @property
    def unfinished(self) -> bool:
        return self.row["status"] in UNFINISHED

    @property
    def comparable(self) -> bool:
        return self.row["status"] == "ready" and self.row["dataset"] is not None and not self.diagnostic

    @property
    def simulated(self) -> bool:
        return bool(wording.simulated(self.card))


def entry(service: Service, model: str) -> ModelEntry:
    row = models.describe(service, models.id_of(service, model))
    return ModelEntry(row, models.card_in(row))


def trial(service: Service, dataset: str) -> dict[str, Any]:
    return _named(datasets.describe(service, dataset))


def trials(service: Service, offset: int) -> dict[str, Any]:
    rows, total = datasets.page(service, limit=PAGE_SIZE, offset=offset)
    return {"trials": list(map(_named, rows)), **paging(offset, total)}


def paging(offset: int, total: int) -> dict[str, int | None]:
    return {
        "total": total,
        "newer": max(offset - PAGE_SIZE, 0) if offset else None,
        "older": offset + PAGE_SIZE if offset + PAGE_SIZE < total else None,
    }


def _named(row: sa.RowMapping) -> dict[str, Any]:
    return {**row, "name": row["filename"] or f"Trial {row['id']}", "simulated": row["id"] in SIMULATED_TRIALS}
