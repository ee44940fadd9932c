import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings


def test_no_generated_request_to_any_call_is_a_server_error(api, tmp_path):
    client = api(f"sqlite:///{tmp_path}/rxrule.db")
    for operation in schemathesis.openapi.from_dict(client.app.openapi()).get_all_operations():

        @settings(
            max_examples=5,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.ok().as_strategy())
        def send(case):
            request = case.as_transport_kwargs(base_url=str(client.base_url))
            # Encoded by the library that the cases are written for.
            sent = requests.Request(**request).prepare()
            headers = {name: str(value).encode("latin-1") for name, value in sent.headers.items()}
            response = client.request(sent.method, sent.url, content=sent.body, headers=headers)
            assert response.status_code < 500, request

        send()
