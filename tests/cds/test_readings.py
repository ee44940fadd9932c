from datetime import UTC, datetime
from itertools import permutations

import pytest
from pydantic import TypeAdapter

from rxrule.service.cds.binding import PATIENT, MarkerSource, Population
from rxrule.service.cds.findings import Unknown
from rxrule.service.cds.readings import doubts_about, read
from rxrule.service.cds.record import PrefetchError, read_record
from tests.cds.support import PATIENT_ID, SYSTEM, about, bundle, concept, outcome, withheld

NOW = datetime(2025, 6, 15, 12, tzinfo=UTC)
SERVER = "https://records.example.org/fhir"
UCUM = "http://unitsofmeasure.org"
NEXT = {"link": [{"relation": "next", "url": f"{SERVER}?page=2"}]}
ABSENT = {"extension": [{"url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason", "valueCode": "unknown"}]}
OBSERVED = {"name": "Size", "codes": [f"{SYSTEM}|size"], "max_age_days": 90}
SIZE = OBSERVED | {"source": "quantity", "units": {"mm": {}, "cm": {"factor": 10}}}
DIABETES = {"name": "Diabetes", "codes": [f"{SYSTEM}|diabetes"], "max_age_days": "any"}
MARKER = DIABETES | {"source": "condition", "present": "yes", "absent": "no"}
LOINC = "http://loinc.org"


def record_of(prefetch, queries, **options):
    return read_record(prefetch, queries, patient_id=PATIENT_ID, server=f"{SERVER}/", now=NOW, **options)


def value_of(fields, content, **options):
    """The marker's value, or the reason that it has none."""
    source = TypeAdapter(MarkerSource).validate_python(fields)
    query = getattr(source, "query", PATIENT)
    result = read(record_of({query.key: content}, [query], **options), source)
    return result.reason if isinstance(result, Unknown) else result.value


def size(value, when="2025-06-01", unit="mm", code="size", **elements):
    quantity = {"value": value, "system": UCUM, "code": unit}
    usual = {"status": "final", "effectiveDateTime": when, "valueQuantity": quantity}
    return about("Observation", code, **usual | elements)


def diabetes(clinical="active", verification="confirmed", **elements):
    statuses = {"clinicalStatus": clinical and concept(clinical)}
    statuses["verificationStatus"] = verification and concept(verification)
    return about("Condition", "diabetes", **statuses | elements)


def patient(**elements):
    return {"resourceType": "Patient", "id": PATIENT_ID, **elements}


@pytest.mark.parametrize(
    "other",
    [
        size(9, "2025-05-31"),
        # Later on the clock face, earlier in fact.
        size(9, "2025-06-01T01:00:00+09:00"),
        size(9, "2025-05"),
        size(9, "2025-06-16"),
        size(9, "2025-06-15T12:06:00Z"),
        size(9, "9999"),
        size(9, "0001-01-01T00:00:00+14:00"),
        *(size(9, "2025-06-10", status=status) for status in ("cancelled", "entered-in-error", "preliminary")),
        size(9, "2025-05-31", status=None),
        size(9, "2025-06-10", code="weight"),
        size(9, "2025-06-10") | {"code": concept("size", "https://example.org/other")},
        size(9, "2025-06-10", whose=f"Patient/{PATIENT_ID}0"),
        size(9, "2025-06-10", focus=[{"reference": "Patient/fetus"}]),
        size(2.4, unit="cm"),
        outcome("warning"),
    ],
)
def test_only_this_patients_latest_final_result_is_used_in_any_order(other):
    assert value_of(SIZE, bundle(size(24), other)) == value_of(SIZE, bundle(other, size(24))) == 24


@pytest.mark.parametrize(
    "result",
    [
        size(24, "2025-03-17"),
        size(24, "2025-06-15"),
        size(24, "2025-06"),
        size(24, "2025-06-15T12:04:00.123Z"),
        size(24, None, effectiveInstant="2025-06-01T00:00:00Z"),
        size(24, None, effectivePeriod={"start": "2025-06-01", "end": "2025-06-02"}),
        size(24, status="corrected"),
        size(24, whose=f"{SERVER}/Patient/{PATIENT_ID}/_history/2"),
        size(0, valueQuantity={"value": 24, "unit": "mm"}),
    ],
)
def test_a_result_may_be_written_in_any_of_fhirs_ways(result):
    assert value_of(SIZE, bundle(result)) == 24


@pytest.mark.parametrize(
    ("latest", "reason"),
    [
        (size(1, unit="[in_i]"), "accepts only mm or cm"),
        (size(1, unit="Mm"), "accepts only"),
        (size(0, valueQuantity={"value": 24}), "has no unit"),
        (size(0, valueQuantity={"value": 24, "code": "mm", "system": SYSTEM}), "accepts only"),
        (size(0, valueQuantity={"value": 24, "code": "mm", "unit": "cm"}), "two different units"),
        *((size(24, status=status), "that it is final") for status in (None, "unknown", "Final")),
        (size(0, valueQuantity={"value": 5, "code": "mm", "comparator": "<"}), "a limit"),
        (size(0, valueQuantity=None, valueString="<5"), "no number"),
        (size(24, dataAbsentReason=concept("error")), "no value"),
        (size(24, modifierExtension=[{"url": SYSTEM}]), "extension"),
        (size(24, whose=None), "this patient's"),
        (size(24, whose=f"https://elsewhere.example.org/Patient/{PATIENT_ID}"), "this patient's"),
        (size(24, "2025-05-20T08:00:00Z"), "which came last"),
        (size(24, "2025"), "which came last"),
        *((size(24, when), "no valid date") for when in (None, "2025-02-30", "2025-00", "2025-06-01T08:00:00")),
    ],
)
def test_an_older_result_never_stands_in_for_a_latest_one_in_doubt(latest, reason):
    assert reason in value_of(SIZE, bundle(latest, size(9, "2025-05-20")))


@pytest.mark.parametrize("when", ["2025-03-16", "2025-03-16T23:59:59Z", "2025-03", "2025"])
def test_a_result_that_may_be_too_old_is_not_used(when):
    assert "within 90 days" in value_of(SIZE, bundle(size(24, when)))


def test_a_unit_is_converted_only_as_the_binding_says():
    """HbA1c: mmol/mol = (% − 2.15) × 10.929, so 6.5% is 48 mmol/mol."""
    hba1c = SIZE | {"units": {"mmol/mol": {}, "%": {"factor": 10.929, "offset": -23.497}}}
    assert round(value_of(hba1c, bundle(size(6.5, unit="%")))) == 48
    assert value_of(SIZE, bundle(size(2.3, unit="cm"))) == 23
    assert value_of(SIZE, bundle(size(0))) == 0


@pytest.mark.parametrize(
    ("code", "text"), [("Cel", "degC"), ("mg/dL", "mg%"), ("mm[Hg]", "mmHg"), ("10*3/uL", "K/uL"), ("/min", "bpm")]
)
def test_a_units_code_is_trusted_over_its_text(code, text):
    result = size(0, valueQuantity={"value": 7, "system": UCUM, "code": code, "unit": text})
    assert value_of(SIZE | {"units": {code: {}, "mg%": {}}}, bundle(result)) == 7
    assert "accepts only" in value_of(SIZE | {"units": {text: {}}}, bundle(result))


def test_a_first_page_gives_the_latest_result_only_if_it_is_sorted():
    older, newer = size(9, "2025-05-01"), size(24)
    assert value_of(SIZE, bundle(newer, older, **NEXT)) == 24
    assert "only part" in value_of(SIZE, bundle(older, newer, **NEXT))
    assert "only part" in value_of(SIZE, bundle(size(9, status="cancelled"), total=2))


def test_a_first_page_in_any_order_is_read_where_the_binding_vouches_for_it():
    unsorted = SIZE | {"template": "Observation?patient={{context.patientId}}&category=laboratory"}
    results = [size(9, "2025-05-01"), size(24), size(70, "2025-06-10", code="weight"), size(8, "2025-04-01")]
    for page in permutations(results):
        assert value_of(unsorted, bundle(*page)) == 24
        assert value_of(unsorted, bundle(*page, **NEXT), newest_page_first=True) == 24
        # No order was asked for, so one that looks right may be chance.
        assert "only part" in value_of(unsorted, bundle(*page, **NEXT))
    assert "only part" in value_of(unsorted, bundle(results[2], **NEXT), newest_page_first=True)


def test_a_pressure_is_the_latest_of_those_alone_and_those_in_a_panel():
    def pressure(code, value):
        return {"code": concept(code, LOINC), "valueQuantity": {"value": value, "code": "mm[Hg]"}}

    def panel(when, *parts, code="85354-9"):
        return size(0, when, valueQuantity=None, component=list(parts)) | {"code": concept(code, LOINC)}

    systolic = SIZE | {"codes": [f"{LOINC}|8480-6"], "units": {"mm[Hg]": {}}}
    both = pressure("8462-4", 85), pressure("8480-6", 150)
    alone = size(0, "2025-06-05") | pressure("8480-6", 130)
    assert value_of(systolic, bundle(panel("2025-06-01", *both), alone)) == 130
    assert value_of(systolic, bundle(panel("2025-06-10", *both), alone)) == 150
    assert value_of(systolic | {"codes": [f"{LOINC}|8462-4"]}, bundle(panel("2025-06-01", *both), alone)) == 85
    assert "component" in value_of(systolic, bundle(panel("2025-06-10", both[0]), alone))
    other = bundle(panel("2025-06-10", *both, code="other"), alone)
    assert value_of(systolic, other) == 130
    assert value_of(systolic | {"panels": [f"{LOINC}|other"]}, other) == 150


def test_a_component_is_read_from_its_panel():
    parts = [{"code": concept(name), "valueQuantity": {"value": mm, "code": "mm"}} for name, mm in [("a", 1), ("b", 2)]]
    panel = bundle(size(24, component=parts))
    assert value_of(SIZE | {"component": f"{SYSTEM}|b"}, panel) == 2
    assert "component" in value_of(SIZE | {"component": f"{SYSTEM}|c"}, panel)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"valueCodeableConcept": concept("up")}, "high"),
        ({"valueBoolean": False}, "low"),
        ({"valueInteger": 0}, "low"),
        ({"valueString": "Raised"}, "high"),
        ({"valueCodeableConcept": concept("equivocal")}, "no value that this service knows"),
        ({"valueCodeableConcept": {"coding": concept("up")["coding"] + concept("down")["coding"]}}, "contradict"),
    ],
)
def test_a_coded_result_is_mapped_to_a_level(value, expected):
    values = {f"{SYSTEM}|up": "high", f"{SYSTEM}|down": "low", "false": "low", "0": "low", "Raised": "high"}
    coded = OBSERVED | {"source": "coded", "values": values}
    assert expected in value_of(coded, bundle(size(0, valueQuantity=None, **value)))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (bundle(diabetes()), "yes"),
        (bundle(diabetes(verification=None)), "yes"),
        (bundle(diabetes(None)), "doubt"),
        (bundle(diabetes(onsetDateTime="2026")), "doubt"),
        (bundle(diabetes("resolved", modifierExtension=[{"url": SYSTEM}])), "doubt"),
        (bundle(diabetes() | {"code": {"text": "Knee pain"}}), "no"),
        (bundle(diabetes("resolved") | {"code": {"text": "Diabetes"}}), "no"),
        (bundle(diabetes() | {"code": {"coding": [{"display": "diabetic foot"}]}}), "doubt"),
        (
            bundle(
                diabetes() | {"code": concept("masked", "http://terminology.hl7.org/CodeSystem/data-absent-reason")}
            ),
            "doubt",
        ),
        (bundle(diabetes("relapse"), diabetes(verification="provisional"), **NEXT), "yes"),
        (None, "no"),
        (bundle(total=0), "no"),
        (bundle(diabetes(verification="refuted"), diabetes(None, "entered-in-error")), "no"),
        (bundle(diabetes("resolved")), "no"),
        (bundle(diabetes(whose="Patient/another"), about("Condition", "asthma")), "no"),
        (bundle(diabetes(verification="provisional")), "doubt"),
        (bundle(diabetes("unknown")), "doubt"),
        (bundle(diabetes(None, abatementDateTime="2019")), "no"),
        (bundle(diabetes(None, abatementPeriod={"end": "2025-06-14"})), "no"),
        (bundle(diabetes("resolved", abatementString="as a child")), "no"),
        (bundle(diabetes("relapse", abatementDateTime="2019")), "yes"),
        (bundle(diabetes(abatementDateTime="2019")), "doubt"),
        (bundle(diabetes(None, abatementDateTime="2025")), "doubt"),
        (bundle(diabetes(None, abatementPeriod={"start": "2019"})), "doubt"),
        (bundle(diabetes(None, abatementAge={"value": 40, "code": "a"})), "doubt"),
        (bundle(diabetes(None, abatementRange={"low": {"value": 40}})), "doubt"),
        (bundle(diabetes(None, abatementString="as a child")), "doubt"),
        (bundle(diabetes(whose=None)), "doubt"),
        (bundle(diabetes() | {"code": {"text": "Diabetes"}}), "doubt"),
        (bundle(about("Condition", "asthma"), **NEXT), "doubt"),
        (bundle(outcome("warning"), total=1), "doubt"),
        (bundle(outcome("warning", "suppressed")), "doubt"),
        (bundle(size(24)), "doubt"),
    ],
)
def test_a_condition_is_absent_only_when_a_whole_search_says_so(content, expected):
    value = value_of(MARKER, content)
    assert (value if value in ("yes", "no") else "doubt") == expected


@pytest.mark.parametrize(
    ("elements", "by_onset", "or_recorded"),
    [
        ({"onsetDateTime": "2025-06-13"}, "yes", "yes"),
        ({"onsetPeriod": {"start": "2025-06-14T22:00:00Z", "end": "2025-06-15T06:00:00Z"}}, "yes", "yes"),
        ({"onsetDateTime": "2025-06-12T23:59:59Z"}, "no", "no"),
        ({"onsetDateTime": "1978", "recordedDate": "2025-06-15"}, "no", "no"),
        ({"recordedDate": "2019-03-01"}, "no", "no"),
        ({"recordedDate": "2025-06-15"}, "doubt", "yes"),
        ({"recordedDate": "2025-06-15", "onsetString": "years ago"}, "doubt", "doubt"),
        ({"recordedDate": "2025-06-15", "onsetAge": {"value": 40}}, "doubt", "doubt"),
        ({"onsetPeriod": {"end": "2025-06-15"}}, "doubt", "doubt"),
        ({"onsetDateTime": "2025-06"}, "doubt", "doubt"),
        ({"onsetDateTime": "2025-06-16"}, "doubt", "doubt"),
        ({"onsetDateTime": "2019", "clinicalStatus": concept("recurrence")}, "doubt", "doubt"),
        ({}, "doubt", "doubt"),
    ],
)
@pytest.mark.parametrize("status", ["active", None])
def test_a_diagnosis_counts_only_if_it_surely_began_within_the_limit(status, elements, by_onset, or_recorded):
    for recorded, expected in ((False, by_onset), (True, or_recorded)):
        value = value_of(MARKER | {"max_age_days": 2, "or_recorded": recorded}, bundle(diabetes(status, **elements)))
        assert (value if value in ("yes", "no") else "doubt") == expected


def test_withheld_records_leave_what_was_sent_usable_and_only_an_absence_in_doubt():
    outside, problems = withheld("Condition - Outside Record Problems"), withheld("Condition - Problems")
    harmless = {"harmless_warnings": ["outside record"]}
    assert value_of(SIZE, bundle(size(24), withheld("Observation - Genomics"), total=1)) == 24
    assert "only part" in value_of(SIZE, bundle(withheld("Observation - Labs")))
    assert "only part" in value_of(SIZE, bundle(size(24), outcome("warning", "incomplete")))
    assert value_of(MARKER, bundle(diabetes(), outside)) == "yes"
    assert "Outside Record Problems" in value_of(MARKER, bundle(outside))
    assert value_of(MARKER, bundle(outside), **harmless) == "no"
    assert "Condition - Problems" in value_of(MARKER, bundle(outside, problems), **harmless)


def test_a_past_condition_counts_when_the_binding_says_ever():
    ever = DIABETES | {"source": "condition", "present": 1, "absent": 0, "ever": True}
    assert value_of(ever, bundle(diabetes("resolved"))) == 1
    assert value_of(ever, bundle(diabetes(None, abatementDateTime="2019"))) == 1
    assert value_of(ever, bundle(diabetes("resolved", "refuted"))) == 0


@pytest.mark.parametrize(
    ("born", "unit", "expected"),
    [
        ("1975-06-15", "years", 50),
        ("1975-06-16", "years", 49),
        ("1975-05", "years", 50),
        ("1975-06", "years", "the date of birth is incomplete"),
        ("1975", "years", "the date of birth is incomplete"),
        ("2024-02-29", "months", 15),
        ("2025-06-01", "days", 14),
        ("2025-06-16", "years", "there is no valid date of birth"),
        ("", "years", "there is no valid date of birth"),
    ],
)
def test_age_is_in_completed_units_and_never_guessed(born, unit, expected):
    assert value_of({"source": "age", "unit": unit}, patient(birthDate=born)) == expected


def test_a_sex_that_is_not_mapped_is_unknown():
    sex = {"source": "sex", "values": {"female": 0, "male": 1}}
    assert value_of(sex, patient(gender="female")) == 0
    assert "not recorded" in value_of(sex, patient(gender="other"))


@pytest.mark.parametrize(
    ("criteria", "person", "conditions", "doubts"),
    [
        ({}, patient(deceasedBoolean=False), None, []),
        ({}, patient(deceasedBoolean=True), None, None),
        ({}, patient(deceasedDateTime="2024"), None, None),
        ({}, None, None, ["Patient"]),
        ({}, patient(active=True, link=[{"type": "replaces"}, {"type": "seealso"}]), None, []),
        ({}, patient(deceasedBoolean=False, _deceasedBoolean={"id": "a"}), None, []),
        ({}, patient(active=False), None, ["Patient"]),
        ({}, patient(link=[{"type": "replaced-by", "other": {"reference": "Patient/new"}}]), None, ["Patient"]),
        ({}, patient(modifierExtension=[{"url": SYSTEM}]), None, ["Patient"]),
        ({}, patient(implicitRules=SYSTEM), None, ["Patient"]),
        ({}, patient(_deceasedBoolean=ABSENT), None, ["Patient"]),
        ({}, patient(_deceasedDateTime=ABSENT), None, ["Patient"]),
        ({"having": [DIABETES]}, patient(), bundle(withheld("Condition - Genomics")), None),
        ({"not_having": [DIABETES]}, patient(), bundle(withheld("Condition - Genomics")), ["Diabetes"]),
        ({"sex": "female"}, patient(gender="male"), None, None),
        ({"sex": "female"}, patient(gender="unknown"), None, ["Sex"]),
        ({"min_age": 50, "max_age": 50}, patient(birthDate="1975-06-15"), None, []),
        ({"min_age": 50}, patient(birthDate="1975-06-16"), None, None),
        ({"max_age": 49}, patient(birthDate="1975-06-15"), None, None),
        ({"min_age": 18}, patient(birthDate="1975"), None, []),
        ({"min_age": 50}, patient(birthDate="1975"), None, ["Age"]),
        ({"having": [DIABETES]}, patient(), bundle(diabetes()), []),
        ({"having": [DIABETES], "min_age": 18}, patient(), bundle(), None),
        ({"not_having": [DIABETES]}, patient(), bundle(diabetes()), None),
        ({"not_having": [DIABETES]}, patient(), bundle(), []),
        ({"not_having": [DIABETES]}, patient(), bundle(**NEXT), ["Diabetes"]),
    ],
)
def test_a_patient_is_in_the_population_out_of_it_or_in_doubt(criteria, person, conditions, doubts):
    query = Population(having=[DIABETES]).having[0].query
    found = doubts_about(
        record_of({"patient": person, query.key: conditions}, [PATIENT, query]), Population(**criteria)
    )
    assert (found and [doubt.name for doubt in found]) == doubts


@pytest.mark.parametrize(
    "content",
    [outcome("error"), bundle(size(24), outcome("fatal")), size(24), {}, bundle(size("24")), bundle(size(True))],
)
def test_a_failed_or_malformed_search_is_not_taken_for_an_empty_one(content):
    with pytest.raises(PrefetchError, match="observation-size"):
        value_of(SIZE, content)
