"""The model file: the same bytes in the database and in an export."""

import math
from dataclasses import fields
from typing import Any, get_type_hints

import rxrule.methods.registry  # noqa: F401  Importing the methods makes their kinds of rule known.
from rxrule.cohort.stored import require
from rxrule.errors import InputError
from rxrule.evaluation.held_out import HeldOut
from rxrule.model.archive import Archive, write_archive
from rxrule.model.base import FittedModel

FORMAT, VERSION = "rxrule-model", 2


def _part_names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind) if field.name not in ("card", "held_out")]


def to_bytes(model: FittedModel) -> bytes:
    header = {"format": FORMAT, "version": VERSION, "type": model.file_type}
    header["card"] = model.card.model_dump(mode="json")
    return write_archive(header, {name: getattr(model, name) for name in _part_names(type(model))})


def read_model[Kind: FittedModel](content: bytes, *kinds: type[Kind]) -> Kind:
    """The model in a file, as whichever of `kinds` has its `file_type`."""
    try:
        archive = Archive(content)
        version = int(archive.header["version"])
        require(archive.header["format"] == FORMAT and version >= 1, "its format is unknown")
        if version <= VERSION:
            return _build(archive, {kind.file_type: kind for kind in kinds}[archive.header["type"]])
    # The bytes are anyone's, and zipfile, json, NumPy and pydantic each have their own ways to object.
    except Exception as error:
        reason = str(error) if type(error) is ValueError else "it cannot be read"
        message = f"This is not an rxrule model file, or it is damaged: {reason[:100]}. Export the model again."
        raise InputError(message, field="file") from error
    message = f"This model file has format version {version}, and this rxrule reads up to {VERSION}. Upgrade rxrule."
    raise InputError(message, field="file")


def _build[Kind: FittedModel](archive: Archive, kind: type[Kind]) -> Kind:
    hints = get_type_hints(kind)
    parts: dict[str, Any] = {name: archive.part(name, hints[name]) for name in _part_names(kind)}
    parts["card"] = hints["card"].model_validate(archive.header["card"])
    model = kind(**parts)
    model.check()
    return model


def pack(held_out: HeldOut) -> bytes:
    return write_archive({"version": VERSION}, {"held_out": held_out})


def unpack_held_out(content: bytes) -> HeldOut:
    held_out: HeldOut = Archive(content, math.inf).part("held_out", HeldOut)
    return held_out
