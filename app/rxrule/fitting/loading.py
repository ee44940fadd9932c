"""A stored model of either kind, from its file's bytes."""

from typing import cast

from rxrule.diagnostic.model import StoredScore
from rxrule.model.file import read_model
from rxrule.model.model import StoredModel

AnyModel = StoredModel | StoredScore


def from_bytes(content: bytes) -> AnyModel:
    return cast(AnyModel, read_model(content, StoredModel, StoredScore))
