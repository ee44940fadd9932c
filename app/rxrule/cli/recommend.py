"""`rxrule recommend`: a saved model's answers for a file of patients, or for one."""

import argparse
import codecs
import sys
from pathlib import Path

lazy import pandas as pd
lazy from pydantic_core import to_json

from rxrule.cli import flags
from rxrule.cli.files import check_outputs, open_model, writing
from rxrule.cli.summary import print_warnings
from rxrule.errors import InputError
lazy from rxrule.fitting.loading import AnyModel
lazy from rxrule.model.batches import PatientBatch, patients_in
lazy from rxrule.report.wording import cautions
lazy from rxrule.trial.files import load_table
lazy from rxrule.trial.writing import write_csv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a saved treatment rule, or a diagnostic score")
    add("patients", nargs="+", metavar="PATIENTS", help="a file, or one patient's markers: age=60 sex=F")
    add("--id", metavar="COLUMN", help="the column to copy into the answers (default: one that is named like an id)")
    add("--follow", metavar="evidence|rule", help="in place of the model's own")
    add("--extrapolate", action="store_true", help="accept values far outside the trial's range")
    add("--allow-missing", action="store_true", help="accept a gap in a marker that the trial always had")
    add("--json", action="store_true", help="a list of JSON objects, in place of CSV")
    add("--out", type=Path, metavar="FILE", help="default: standard output")
    flags.add_file_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    check_outputs({"out": arguments.out}, arguments.model, Path(arguments.patients[0]))
    model = open_model(arguments.model)
    batch = _read(model, arguments)
    echoes = pd.DataFrame({"row": batch.rows} | ({} if batch.ids is None else {"id": batch.ids}), dtype=object)
    if arguments.json:
        answers = zip(echoes.to_dict("records"), model.as_objects(batch.patients, True, arguments.follow), strict=True)
        content = to_json([{**echo, **answer} for echo, answer in answers], indent=2, inf_nan_mode="null") + b"\n"
    else:
        figures = pd.DataFrame(model.as_columns(batch.patients, True, arguments.follow))
        content = write_csv(echoes.astype({"row": int}).join(figures))
    print_warnings(cautions(model.card), arguments.parser)
    if arguments.out:
        with writing(arguments.out):
            arguments.out.write_bytes(content)
    else:
        # Excel needs the byte-order mark, but in a pipe it would join the first column's name.
        sys.stdout.buffer.write(content.removeprefix(codecs.BOM_UTF8))
        sys.stdout.buffer.flush()


def _read(model: AnyModel, arguments: argparse.Namespace) -> PatientBatch:
    """The patients, of whom one that is refused stops them all."""
    switches = {"extrapolate": arguments.extrapolate, "allow_missing": arguments.allow_missing}
    first, *others = words = arguments.patients
    if not others and ("=" not in first or Path(first).exists()):
        table = load_table(first, **flags.file_options(arguments))
        batch = patients_in(table, model, arguments.id, len(table), **switches)
        batch.patients.require_valid(batch.rows)
        return batch
    patient = dict(word.split("=", 1) for word in words if "=" in word)
    if len(patient) < len(words):
        raise InputError("Give one file of patients; or one patient, with each marker once, as NAME=VALUE.")
    patients = model.patients.read([patient], **switches)
    if patients.errors:
        raise patients.errors[0]
    return PatientBatch(patients, [1])
