"""Reading a page as a browser without scripts would."""

from html.parser import HTMLParser

from rxrule.model.file import to_bytes
from rxrule.service.store import models

MARKUP = '<b onx="1">&amp;'
PATIENT = {"marker.age": "52", "marker.tumour_mm": "24", "marker.gene_score": "38", "marker.nodes": "positive"}


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        assert response.headers["content-type"].startswith("text/html"), response.text
        self.status, self.elements, self._texts = response.status_code, [], []
        # What its forms would send untouched, and the error beside each field.
        self.values, self.errors = {}, {}
        self.feed(response.text)
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        if tag == "select":
            self._menu = found["name"]
        elif tag == "option" and "selected" in found:
            self.values.setdefault(self._menu, []).append(found["value"])
        elif tag == "input" and found.get("value") and ("checked" in found or found["type"] in ("text", "hidden")):
            self.values.setdefault(found["name"], []).append(found["value"])
        self.elements.append((tag, found))
        self._open = tag, found

    def handle_endtag(self, tag):
        self._open = None

    def handle_data(self, text):
        self._texts.append(text)
        tag, found = getattr(self, "_open", None) or (None, {})
        if tag == "textarea":
            self.values[found["name"]] = [text]
        elif found.get("id", "").startswith("error-"):
            self.errors[found["id"].removeprefix("error-")] = text

    def all(self, tag, **wanted):
        return [found for name, found in self.elements if name == tag and wanted.items() <= found.items()]


def store(service, name, model):
    with service.engine.begin() as connection:
        card = model.card.model_dump_json()
        models.add_ready(connection, name, method=model.card.spec.method, card=card, content=to_bytes(model))


def upload(client, frame, name="trial.csv"):
    """The path of its fit form."""
    return client.post("/ui/trials", files={"file": (name, frame.to_csv(index=False))}).url.path
