"""Records and calls, built by hand in the shapes that FHIR R4 gives."""

from copy import deepcopy
from datetime import date

from rxrule.http.cds import examples
from rxrule.service.cds.binding import Binding

PATIENT_ID = "simulated-1"
SYSTEM = "https://example.org/codes"


def concept(code, system=SYSTEM):
    return {"coding": [{"system": system, "code": code}]}


def about(kind, code, whose=f"Patient/{PATIENT_ID}", **elements):
    resource = {"resourceType": kind, "code": concept(code), "subject": whose and {"reference": whose}, **elements}
    return {name: value for name, value in resource.items() if value is not None}


def bundle(*resources, **elements):
    entries = {"entry": [{"resource": resource} for resource in resources]} if resources else {}
    return {"resourceType": "Bundle", "type": "searchset", **entries, **elements}


def outcome(severity, code="processing"):
    return {"resourceType": "OperationOutcome", "issue": [{"severity": severity, "code": code}]}


def withheld(kind):
    """The warning that Epic adds to a search, for each kind of record that the client is not registered for."""
    issue = {"severity": "warning", "code": "suppressed", "diagnostics": f"Client not authorized for {kind}."}
    issue["details"] = concept("59204", "urn:oid:1.2.840.114350.1.13.0.1.7.2.657369")
    return {"resourceType": "OperationOutcome", "issue": [issue]}


def binding(**changes):
    return deepcopy(examples.BINDING) | changes


def key_of(marker):
    return Binding.model_validate(examples.BINDING).markers[marker].query.key


def demo_call():
    return examples.call(date.today())


def condition_key():
    return Binding.model_validate(examples.BINDING).patients.having[0].query.key


def resource_of(call, marker):
    return call["prefetch"][key_of(marker)]["entry"][0]["resource"]


def publish(client, name="demo", **changes):
    response = client.put(f"/cds-bindings/{name}", json=binding(**changes))
    assert response.is_success, response.text
    return f"/cds-services/{name}"


def members(value):
    yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from members(part)


def card_from(client, path, call):
    """The one card, checked against what the specification asks of every card."""
    response = client.post(path, json=call)
    assert response.status_code == 200, response.text
    [card] = response.json()["cards"]
    assert not [member for member in members(card) if member in (None, "", [], {})]
    assert len(card["summary"]) < 140
    assert card["indicator"] in ("info", "warning", "critical")
    assert "not a medical device" in card["source"]["label"]
    assert "not a medical device" in card["detail"]
    return card
