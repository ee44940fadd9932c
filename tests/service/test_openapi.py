import re
import shlex
from pathlib import Path

import jsonschema
import pytest

from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.methods.registry import METHODS
from rxrule.simulation.demo import demo_trial
from tests.service.support import QUICK, fit


@pytest.fixture
def document(client):
    return client.get("/openapi.json").json()


def check(document, value, schema):
    jsonschema.validate(value, {"components": document["components"], **schema}, jsonschema.Draft202012Validator)


def example_requests(client, document, path, operation):
    """Each example of a call, as Swagger UI would send it. A file cannot be an example, so ours is supplied."""
    query = {}
    for parameter in operation.get("parameters", []):
        example = parameter.get("example") or next(iter(parameter.get("examples", {}).values()), {}).get("value")
        assert example or not parameter.get("required"), (path, parameter["name"])
        if parameter["in"] == "path":
            path = path.replace(f"{{{parameter['name']}}}", example)
        elif example:
            query |= example if isinstance(example, dict) else {parameter["name"]: example}
    content = operation.get("requestBody", {}).get("content", {})
    bodies = [] if content else [{}]
    for example in content.get("application/json", {}).get("examples", {}).values():
        check(document, example["value"], content["application/json"]["schema"])
        bodies.append({"json": example["value"]})
    if "multipart/form-data" in content:
        properties = content["multipart/form-data"]["schema"]["properties"]
        parts = {name: (None, field["example"]) for name, field in properties.items() if name != "file"}
        if "dataset" not in parts:
            table = demo_trial(5).to_csv(index=False).encode()
            parts["file"] = ("a.csv", client.get("/models/demo/export").content if "import" in path else table)
        bodies.append({"files": parts})
    return [{"url": path, "params": query, **body} for body in bodies]


@pytest.mark.slow
def test_every_call_has_an_example_that_works_and_answers_in_its_declared_shape(client, document):
    # Stand-ins for the examples that delete, since other tests need the demo.
    spare_dataset = client.post("/datasets", json={"data": [{"a": 1}]}).json()["id"]
    spares = {"/models/demo": f"/models/{fit(client, QUICK)['id']}", "/datasets/demo": f"/datasets/{spare_dataset}"}
    calls = [(path, *call) for path, operations in document["paths"].items() for call in operations.items()]
    # What one example makes, others use.
    for turn in (("put",), ("get", "post"), ("delete",)):
        for path, verb, operation in (call for call in calls if call[1] in turn):
            requests = example_requests(client, document, path, operation)
            assert requests, (verb, path)
            for request in requests:
                response = client.request(
                    verb, **request | ({"url": spares.get(request["url"], request["url"])} if verb == "delete" else {})
                )
                assert response.is_success, (verb, path, response.text)
                declared = operation["responses"][str(response.status_code)].get("content", {})
                if response.content and response.headers["content-type"] == "application/json":
                    check(document, response.json(), declared["application/json"]["schema"])
                if path == "/fit":
                    assert client.get(response.headers["location"], params={"wait": 240}).json()["status"] == "ready"


def test_every_methods_options_are_described(document):
    schemas = document["components"]["schemas"]
    for name, method in (METHODS | DIAGNOSTIC_METHODS).items():
        reference = schemas[f"Fit_{name}"]["properties"]["options"]["$ref"]
        assert set(schemas[reference.rpartition("/")[2]]["properties"]) == set(method.options.model_fields)


def test_every_reference_resolves_and_every_error_is_declared_as_a_problem(client, document):
    named = set(re.findall(r'"#/components/schemas/([^"]+)"', client.get("/openapi.json").text))
    assert named <= set(document["components"]["schemas"])
    assert "HTTPValidationError" not in named


def test_the_documentation_page_loads_nothing_from_elsewhere(client):
    page = client.get("/docs").text
    assert "//" not in "".join(links := re.findall(r'(?:src|href)="([^"]+)"', page))
    assert links
    assert all(client.get(link).status_code == 200 for link in links)
    assert '"validatorUrl": null' in page


def send_as_curl_would(client, call):
    url, *words = shlex.split(call)
    assert url.startswith(str(client.base_url))
    options = list(zip(words[::2], words[1::2], strict=True))
    if "-d" in words:
        return client.post(url, content=dict(options)["-d"], headers=dict([dict(options)["-H"].split(": ")]))
    parts = {name: (None, value) for name, _, value in (field.partition("=") for _, field in options)}
    return client.post(url, files=parts) if parts else client.get(url)


@pytest.mark.slow
def test_the_printed_calls_work(server, client):
    calls = re.findall(r"^  curl (.*)", server.log, re.MULTILINE)
    assert [send_as_curl_would(client, call).status_code for call in calls] == [200] * 3


def test_the_manuals_calls_work(server, client):
    blocks = re.findall(r"```sh\n(.*?)```", (Path(__file__).parents[2] / "docs/api.md").read_text(), re.DOTALL)
    calls = re.split(r"^curl ", "".join(blocks).replace("\\\n", ""), flags=re.MULTILINE)[1:]
    assert calls
    for call in calls:
        assert send_as_curl_would(client, call.replace("http://127.0.0.1:8000", server.address)).status_code == 200, (
            call
        )
