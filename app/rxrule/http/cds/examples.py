"""A binding for the demo model, and a simulated patient's record to call it with."""

from datetime import date, timedelta
from typing import Annotated, Any

from fastapi import Path

from rxrule.service import demo
from rxrule.service.cds.binding import Binding
from rxrule.service.operations.cds import NAME
from rxrule.simulation.demo import DEMO_PATIENT

SERVICE = "demo"
ServiceId = Annotated[str, Path(pattern=f"^{NAME}$", openapi_examples={"demo": {"value": SERVICE}})]

BINDING: dict[str, Any] = {
    "model": demo.MODEL,
    "title": "Chemotherapy after surgery (simulated trial)",
    "patients": {
        "having": [{"name": "Breast cancer", "codes": ["http://snomed.info/sct|254837009"], "max_age_days": 365}],
        "min_age": 18,
    },
    "markers": {
        "age": {"source": "age"},
        "tumour_mm": {
            "source": "quantity",
            "name": "Tumour size",
            "codes": ["http://loinc.org|21889-1"],
            "max_age_days": 180,
            "units": {"mm": {}, "cm": {"factor": 10}},
        },
        "gene_score": {
            "source": "quantity",
            "name": "Gene score",
            "codes": ["https://example.org/codes|gene-score"],
            "max_age_days": 180,
            "units": {"1": {}},
        },
        "nodes": {
            "source": "coded",
            "name": "Lymph nodes",
            "codes": ["https://example.org/codes|nodes"],
            "max_age_days": 180,
            "values": {"true": "positive", "false": "negative"},
        },
    },
}

FEEDBACK = {
    "feedback": [
        {
            "card": "0b6f6f0e-7c53-4a3e-9d0c-5f1f4f6f2a11",
            "outcome": "overridden",
            "outcomeTimestamp": "2025-01-15T09:30:00Z",
        }
    ]
}


def call(today: date) -> dict[str, Any]:
    binding, patient = Binding.model_validate(BINDING), "simulated-1"
    born = f"{today.year - DEMO_PATIENT['age']}-01-01"
    prefetch: dict[str, Any] = {"patient": {"resourceType": "Patient", "id": patient, "birthDate": born}}
    result = {"resourceType": "Observation", "status": "final", "effectiveDateTime": str(today - timedelta(days=7))}
    resources: list[tuple[Any, dict[str, Any]]] = [
        (binding.patients.having[0], {"resourceType": "Condition", "onsetDateTime": str(today - timedelta(days=30))}),
        (binding.markers["tumour_mm"], result | {"valueQuantity": {"value": DEMO_PATIENT["tumour_mm"], "code": "mm"}}),
        (binding.markers["gene_score"], result | {"valueInteger": DEMO_PATIENT["gene_score"]}),
        (binding.markers["nodes"], result | {"valueBoolean": DEMO_PATIENT["nodes"] == "positive"}),
    ]
    for source, resource in resources:
        system, code = source.codes[0].split("|")
        resource["code"] = {"coding": [{"system": system, "code": code}]}
        resource["subject"] = {"reference": f"Patient/{patient}"}
        prefetch[source.query.key] = {"resourceType": "Bundle", "type": "searchset", "entry": [{"resource": resource}]}
    return {
        "hook": "patient-view",
        "hookInstance": "5c1d0a52-3b0e-4f0b-8a56-2f6f3f1c9e77",
        "context": {"userId": "Practitioner/simulated", "patientId": patient},
        "prefetch": prefetch,
    }
