"""Stored models and trials, as the pages show them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.http.pages.labels import FIELDS
from rxrule.http.pages.options import options_by_method, shown_value
from rxrule.report import wording
from rxrule.report.wording import AnyCard
from rxrule.service import demo
from rxrule.service.errors import NotFoundError
from rxrule.service.grants import current_grant
from rxrule.service.operations import aliases, datasets, models, uses
from rxrule.service.state import Service
from rxrule.service.store.models import UNFINISHED

PAGE_SIZE = 20
MOST_ALIASES = 1000
# No id or alias is spelt so. In a calculator's address it asks for the list of calculators.
ANY_MODEL = "-"
CALCULATORS = f"/ui/models/{ANY_MODEL}/calculator"
SIMULATED_TRIALS = (demo.DATASET, demo.SECOND_DATASET)
_TELLING = {"where", "adjust_for", "interactions", "threshold", "budget", "follow", "propensity", "competing"}
_TELLING |= {"cluster", "strata", "weights", "subgroups", "evaluation", "seed"}


@dataclass(frozen=True)
class ModelEntry:
    row: dict[str, Any]
    card: AnyCard
    # None if the model was imported, or its trial deleted.
    trial: dict[str, Any] | None
    uses: uses.Uses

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

    @property
    def choices(self) -> list[str]:
        """The settings that are not the defaults, which tell two fits of one trial apart."""
        spec = self.card.spec
        defaults = {option.name: option.default for option in options_by_method().get(spec.method, [])}
        changed = {name: value for name, value in spec.options.items() if shown_value(value) != defaults.get(name)}
        changed |= spec.model_dump(include=_TELLING, exclude_defaults=True)
        if harm := getattr(spec, "harm", None):
            changed |= {"harm": harm.outcome, "harm_weight": harm.weight}
        return [f"{FIELDS.get(name, name).lower()}: {_briefly(value)}" for name, value in changed.items()]


def _briefly(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(name if each is None else f"{name} ({_briefly(each)})" for name, each in value.items())
    return shown_value(value)


def entry(service: Service, model: str) -> ModelEntry:
    row = models.describe(service, models.id_of(service, model))
    source = None
    with suppress(NotFoundError):
        source = row["dataset"] and trial(service, row["dataset"])
    return ModelEntry(row, models.card_in(row), source, uses.of_model(service, row["id"]))


def aliased(service: Service) -> dict[str, ModelEntry]:
    rows, _ = aliases.page(service, limit=MOST_ALIASES, offset=0)
    return {row["id"]: entry(service, row["model"]) for row in rows}


def calculators(service: Service, offset: int) -> dict[str, Any]:
    """The ready models that the caller may ask, by name. An alias comes first and stands for its model."""
    grant, named = current_grant.get(), {}
    if grant and grant.models is not None:
        for name in sorted(grant.models):
            with suppress(NotFoundError):
                named[name] = entry(service, name)
        covered, pages = {each.id for name, each in named.items() if name != each.id}, paging(0, 0)
    else:
        rows, total = models.page(service, limit=PAGE_SIZE, offset=offset, status="ready")
        named = ({} if offset else aliased(service)) | {row["id"]: entry(service, row["id"]) for row in rows}
        covered, pages = {each.id for each in named.values() if each.uses.aliases}, paging(offset, total)
    ready = {name: each for name, each in named.items() if name not in covered and each.row["status"] == "ready"}
    return {"entries": ready, "path": CALCULATORS, **pages}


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
