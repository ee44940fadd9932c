"""The rows that a spec selects from a table, and their columns as numbers or as labels."""

import difflib
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, TypeAdapter, ValidationError

from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.trial.cells import GAPS, NA, NUMBER, key, keys, label, quoted
from rxrule.trial.notes import notes_of
from rxrule.trial.numerals import doubt_about, hint_for
from rxrule.trial.spec import BaseSpec, TreatmentSpec

LARGEST_NUMBER = 1e100
Number = Annotated[float, Field(allow_inf_nan=False, ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]
NUMBERS = TypeAdapter(list[Number])
FEW_COLUMNS, FEW_LABELS = 50, 12
FEWEST_AT_A_SITE = 5
COMPARISONS = frozendict({">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le})
TOTAL = re.compile(r"(grand )?totals?:?|(sum|mean|average):?", re.I)
IDENTIFIER = re.compile(
    r"(u?subj(ect)?|pat(ient)?|participant|pt|p|record)?[ _.-]?id([ _.-]?(num|no))?"
    r"|(subj(ect)?|pat(ient)?|participant|pt|nhs|hospital)[ _.-]?(no|num(ber)?)|mrn",
    re.I,
)


@dataclass(frozen=True)
class Labelled:
    """A column as categories: `codes` index `levels`, and -1 is a gap."""

    codes: Ints
    levels: list[str]

    def among(self, labels: Sequence[str]) -> Bools:
        wanted = keys(labels)
        return np.array([*(key(level) in wanted for level in self.levels), False])[self.codes]

    def counts(self) -> dict[str, int]:
        sizes = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]
        return dict(zip(self.levels, sizes.tolist(), strict=True))


def as_labels(cells: pd.Series[Any], missing: Sequence[str] = ()) -> Labelled:
    """Spellings of one label become one level, under the commonest. Levels are sorted, numbers by value."""
    codes, values = pd.factorize(cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells)
    texts = [label(value) for value in values.tolist()]
    unknown = keys(missing)
    value_keys = [None if text in GAPS or key(text) in unknown else key(text) for text in texts]
    if NA in texts and key(NA) not in unknown:
        # A file's NA is a gap before it gets here. A DataFrame's is text, unless it stands among numbers.
        others = [text for text in value_keys if text is not None]
        if cells.dtype == "category" or not others or not all(map(NUMBER.fullmatch, others)):
            value_keys = [key(NA) if text == NA else found for text, found in zip(texts, value_keys, strict=True)]
    spelling: dict[str, str] = {}
    for index in np.argsort(-np.bincount(codes + 1, minlength=1)[1:], kind="stable"):
        if (value_key := value_keys[index]) is not None:
            spelling.setdefault(value_key, texts[index])
    ordered = sorted(spelling, key=lambda text: (0, float(text), text) if NUMBER.fullmatch(text) else (1, 0, text))
    code_of: dict[str | None, int] = {None: -1, **{text: code for code, text in enumerate(ordered)}}
    recoded = np.array([*(code_of[value_key] for value_key in value_keys), -1])[codes]
    return Labelled(recoded, [spelling[text] for text in ordered])


def empty_rows(table: pd.DataFrame) -> Ints:
    """The positions of the rows that hold nothing at all."""
    empty = np.arange(len(table))
    if any(isinstance(dtype, np.dtype) and dtype.kind in "iub" for dtype in table.dtypes.to_numpy()[:FEW_COLUMNS]):
        return empty[:0]
    for place in range(table.shape[1]):
        cells = table.iloc[:, place].iloc[empty]
        blank = cells.isna() if cells.dtype.kind != "O" else cells.isna() | cells.isin([""])
        if not len(empty := empty[blank.to_numpy()]):
            break
        # Going column by column pays only while it rules rows out.
        if place == FEW_COLUMNS:
            return empty[table.iloc[empty].isna().to_numpy().all(axis=1)]
    return empty


@dataclass(frozen=True)
class Rows:
    table: pd.DataFrame
    # Positions in the table. Messages count rows from 1, below the header.
    kept: Ints
    missing: Mapping[str, list[str]]

    def take(self, chosen: Bools) -> Self:
        return self if chosen.all() else replace(self, kept=self.kept[chosen])

    @cached_property
    def total(self) -> int:
        """The table's rows, selected or not, without the empty ones."""
        return len(self.table) - len(self.empty)

    @cached_property
    def empty(self) -> Ints:
        return empty_rows(self.table)

    def row_number(self, bad: Bools) -> int:
        return int(self.kept[np.argmax(bad)]) + 1

    @cached_property
    def places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.table.columns.tolist()):
            places.setdefault(str(name).strip(), []).append(place)
        return places

    def identifiers(self) -> list[str]:
        """The columns that are named like a patient's identifier."""
        return [name for name in self.places if IDENTIFIER.fullmatch(name) and not self._numbers_sites(name)]

    def _numbers_sites(self, name: str) -> bool:
        """A hospital number that many rows share is the hospital's, and not the patient's."""
        if not name.casefold().startswith("hospital"):
            return False
        cells = self.column(self.places[name][0])
        return FEWEST_AT_A_SITE * cells.astype(str).nunique() <= len(cells)

    @cached_property
    def kinds(self) -> list[str]:
        """NumPy's letter for the type of each column."""
        return [dtype.kind for dtype in self.table.dtypes.to_numpy()]

    def place(self, name: str, field: str) -> int:
        alike = [name] if name in self.places else [own for own in self.places if own.casefold() == name.casefold()]
        if len(alike) > 1:
            message = f'`{field}` names "{name}", which could be any of {quoted(alike)}. Write it as the data do.'
            raise InputError(message, field=field, column=name)
        places = self.places[alike[0]] if alike else []
        if len(places) > 1:
            message = f'The data have {len(places)} columns called "{name}". Rename all but one.'
            raise InputError(message, field=field, column=name)
        if not places:
            by_key = {other.casefold(): other for other in self.places}
            close = difflib.get_close_matches(name.casefold(), by_key, 1)
            hint = f'Did you mean "{by_key[close[0]]}"?' if close else f"Its columns are {quoted(self.places)}."
            raise InputError(f'`{field}` names "{name}", which is not in the data. {hint}', field=field, column=name)
        return places[0]

    @cached_property
    def _columns(self) -> dict[int, pd.Series[Any]]:
        return {}

    def column(self, place: int) -> pd.Series[Any]:
        """Remembered, because on a small trial pandas takes longer to hand over a column than a check takes."""
        if place not in self._columns:
            self._columns[place] = self.table.iloc[:, place]
        return self._columns[place]

    def cells(self, name: str, field: str) -> pd.Series[float]:
        column = self.column(self.place(name, field))
        if (
            column.dtype.kind == "O"
            and field != "id"
            and (doubt := notes_of(self.table).ambiguous.get(str(column.name)))
        ):
            row, text = doubt[0] + 1, doubt[1]
            message = f'Column "{name}" has "{text}" in row {row}, {doubt_about(text)}'
            raise InputError(message, field="decimal", column=name, row=row)
        return column if len(self.kept) == len(column) else column.iloc[self.kept]

    def labels(self, name: str, field: str) -> Labelled:
        cells = self.cells(name, field)
        try:
            return as_labels(cells, self.missing.get(name, ()))
        except TypeError:
            message = f'Column "{name}" holds lists or objects. Each cell must be a number or text.'
            raise InputError(message, field=field, column=name) from None

    def patients(self, name: str, field: str = "id") -> Ints:
        """A number for each id, and -1 for none. Ids are compared as written: 1.1 is not 1.10, nor 007 patient 7."""
        cells = self.column(self.place(name, field)).iloc[self.kept]
        if cells.dtype.kind == "O":
            cells = cells.astype(str).str.strip()
        unknown = self.missing.get(name, [])
        codes, ids = pd.factorize(cells)
        if cells.dtype.kind == "O" or unknown:
            written = ids if cells.dtype.kind == "O" else ids.map(label)
            codes[np.isin(codes, np.flatnonzero(written.isin([*GAPS, *unknown])))] = -1
        return np.asarray(codes, np.int64)

    def numbers(self, name: str, field: str, remedy: str = "Correct it, or list it under `missing`.") -> Floats:
        """NaN is a gap."""
        cells = self.cells(name, field)
        if cells.dtype.kind in "iuf":
            values = np.array(cells.array, np.float64)
            for code in self.missing.get(name, ()):
                if NUMBER.fullmatch(code):
                    values[values == float(code)] = np.nan
            if not (np.abs(values) > LARGEST_NUMBER).any():
                return np.asarray(values, np.float64)
        column = self.labels(name, field)
        try:
            return np.array([*NUMBERS.validate_python(column.levels), np.nan])[column.codes]
        except ValidationError as error:
            bad = np.isin(column.codes, [problem["loc"][0] for problem in error.errors()])
        row, text = self.row_number(bad), column.levels[column.codes[np.argmax(bad)]]
        message = f'Column "{name}" should hold numbers, but row {row} has {quoted([text])}. {remedy}{hint_for(text)}'
        raise InputError(message, field=field, column=name, row=row)

    def require_labels(self, column: Labelled, wanted: Sequence[str], name: str, field: str) -> None:
        present = keys(column.levels)
        if absent := [text for text in wanted if key(text) not in present]:
            message = f'`{field}` has {quoted(absent)}, but column "{name}" holds {quoted(column.levels) or "nothing"}.'
            raise InputError(message, field=field, column=name)


def select_rows(table: pd.DataFrame, spec: BaseSpec) -> Rows:
    """Apply `where`, drop empty rows, and refuse a patient who appears twice."""
    rows = Rows(table, np.arange(len(table)), spec.missing)
    if table.empty:
        raise InputError("The data have no rows.", field="data")
    for name in spec.missing:
        rows.place(name, "missing")
    chosen = np.ones(len(table), bool)
    for name, wanted in spec.where.items():
        chosen &= _meets(rows, name, wanted)
    if not chosen.any():
        raise InputError("No row meets every condition in `where`.", field="where")
    chosen[rows.empty] = False
    if not chosen.any():
        raise InputError("The data have no rows.", field="data")
    rows = rows.take(chosen)
    refuse_summary_row(rows)
    _check_patients(rows, spec)
    return rows


def _meets(rows: Rows, name: str, wanted: Sequence[str | None] | Mapping[Any, float]) -> Bools:
    """A blank cell lies in no range."""
    if isinstance(wanted, Mapping):
        values = rows.numbers(name, "where", "Correct it, list it under `missing`, or give `where` a list of values.")
        return np.asarray(np.all([COMPARISONS[sign](values, bound) for sign, bound in wanted.items()], axis=0))
    column, labels = rows.labels(name, "where"), [text for text in wanted if text is not None]
    rows.require_labels(column, labels, name, "where")
    return column.among(labels) | ((column.codes < 0) & (None in wanted))


def refuse_summary_row(rows: Rows) -> None:
    if rows.kinds[0] in "iuf":
        return
    first_column, row = rows.column(0), int(rows.kept[-1]) + 1
    cell = first_column.iloc[row - 1]
    # "Total" may also be an arm, such as total against partial resection.
    if isinstance(cell, str) and TOTAL.fullmatch(cell.strip()) and first_column.isin([cell]).sum() == 1:
        message = f'Row {row} begins with "{cell}", so it looks like a summary and not a patient. Remove it.'
        raise InputError(message, field="data", column=str(first_column.name), row=row)


def _check_patients(rows: Rows, spec: BaseSpec) -> None:
    named_like_one = rows.identifiers()
    for name in set(named_like_one) & set(spec.baseline_columns()) if not spec.id else ():
        message = f'Column "{name}" looks like a patient identifier, which cannot be a marker. Remove or rename it.'
        raise InputError(message, field="markers", column=name)
    cluster = getattr(spec, "cluster", None)
    if getattr(spec, "independent", False) and not spec.id:
        return
    repeats = []
    for name in [spec.id] if spec.id else named_like_one:
        cells = rows.cells(name, "id")
        if cells.dtype.kind in "iu" and cells.is_unique:
            return
        codes = rows.patients(name)
        repeated = pd.Series(codes).duplicated().to_numpy() & (codes >= 0)
        if cluster:
            # A patient may have several rows, if they are all in one cluster.
            repeated &= ~pd.DataFrame({0: codes, 1: rows.labels(cluster, "cluster").codes}).duplicated().to_numpy()
        # One column that tells all rows apart is enough: SUBJID may repeat across sites where USUBJID does not.
        if not repeated.any() and (codes >= 0).any():
            return
        if repeated.any():
            repeats.append((name, rows.row_number(codes == codes[np.argmax(repeated)]), rows.row_number(repeated)))
    for name, first, second in repeats:
        _refuse_rows_for_events(rows, spec, name)
        _refuse_row_in_each_arm(rows, spec, name)
        parting = _parting(rows, spec, name)
        remedy = "Choose one row for each patient with `where`" + (f' on "{parting}"' if parting else "")
        remedy += "." if spec.id else ", or name the real patient column under `id`."
        if isinstance(spec, TreatmentSpec):
            remedy += f' If a patient has a row for each eye or the like, set `cluster` to "{name}".'
        if rows.cells(name, "id").dtype.kind == "f" and not IDENTIFIER.fullmatch(name):
            remedy += ' These ids were read as numbers: if 1.1 and 1.10 are two patients, call the column "id".'
        message = f'Rows {first} and {second} have the same patient in column "{name}". {remedy}'
        raise InputError(message, field="id", column=name, row=second)


def _refuse_rows_for_events(rows: Rows, spec: BaseSpec, patient_column: str) -> None:
    """REDCap and its like record the baseline in one row and the outcome in another, so no choice of rows has both."""

    def filled(name: str, field: str) -> Bools:
        return np.asarray(rows.column(rows.place(name, field)).iloc[rows.kept].notna())

    patient, has_outcome = rows.patients(patient_column), filled(spec.outcome, "outcome")
    roles = spec.roles()
    for field in ("treatment", "markers"):
        for name in roles.get(field, [])[:FEW_COLUMNS]:
            known = filled(name, field)
            apart = has_outcome & ~known & np.isin(patient, patient[known])
            if apart.sum() > len(np.unique(patient)) / 4 and pd.Index(patient[known]).is_unique:
                raise InputError(
                    f'The data have a row for each event or visit of a patient, as REDCap exports them: "{name}" is in '
                    f'one row and "{spec.outcome}" in another, such as row {rows.row_number(apart)}. Reshape them to '
                    "one row for each patient, with the baseline and the outcome side by side.",
                    field="data",
                    column=patient_column,
                    row=rows.row_number(apart),
                )


def _refuse_row_in_each_arm(rows: Rows, spec: BaseSpec, patient_column: str) -> None:
    """Two eyes, or the periods of a crossover: to keep one row for each patient would throw the comparison away."""
    if not isinstance(spec, TreatmentSpec) or spec.cluster:
        return
    patient, arm = rows.patients(patient_column), rows.labels(spec.treatment, "treatment").codes
    known = (patient >= 0) & (arm >= 0)
    pairs = pd.DataFrame({"patient": patient[known], "arm": arm[known]})
    if not pairs.duplicated().any() and pairs["patient"].duplicated(keep=False).mean() > 0.5:
        raise InputError(
            f'The patients of column "{patient_column}" have a row in each arm, as with two eyes. Set `cluster` to '
            f'"{patient_column}"; or, if each arm numbers its own patients, set `independent`, and no `id`.',
            field="cluster",
            column=patient_column,
        )


def _parting(rows: Rows, spec: BaseSpec, patient_column: str) -> str | None:
    """A column of a few labels that tells each patient's rows apart, such as the endpoint or the visit."""
    patient = rows.patients(patient_column)
    # To choose rows by the arm or the outcome would leave no trial.
    taken = {spec.outcome, *spec.roles().get("treatment", ())}
    for name, [place, *_] in islice(rows.places.items(), FEW_COLUMNS):
        codes, labels = pd.factorize(rows.column(place).iloc[rows.kept].astype(str), use_na_sentinel=False)
        if name not in taken and len(labels) <= FEW_LABELS and pd.Index(patient * FEW_LABELS + codes).is_unique:
            return name
    return None
