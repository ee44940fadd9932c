"""Whether the orders that a clinician is writing are ones that a service answers for."""

from collections.abc import Iterable, Sequence

from pydantic import Field

from rxrule.service.cds.fhir import Concept, Element, FhirReference


class Order(Element):
    """A MedicationRequest, a ServiceRequest or the like; or a Medication that one refers to."""

    resource_type: str = ""
    id: str = ""
    code: Concept = Concept()
    medication_codeable_concept: Concept = Concept()
    medication_reference: FhirReference | None = None
    contained: list[Order] = Field([])

    @property
    def reference(self) -> str:
        return f"{self.resource_type}/{self.id}"


class OrderEntry(Element):
    resource: Order = Order()


class DraftOrders(Element):
    entry: list[OrderEntry] = Field([])

    def may_include(self, codes: Iterable[str], selections: Sequence[str] | None) -> bool:
        """Whether an order has one of the codes. Under order-select, only the `selections` count.

        So does an order for a drug that was not sent: a card too many is better than a service that never speaks.
        """
        wanted, sent = {*codes}, {entry.resource.reference: entry.resource for entry in self.entry}
        for order in (entry.resource for entry in self.entry):
            if order.resource_type == "Medication" or not (selections is None or order.reference in selections):
                continue
            tokens = order.code.tokens | order.medication_codeable_concept.tokens
            if order.medication_reference:
                reference = order.medication_reference.reference
                drug = next((each for each in order.contained if f"#{each.id}" == reference), sent.get(reference))
                if drug is None:
                    return True
                tokens |= drug.code.tokens
            if tokens & wanted:
                return True
        return False
