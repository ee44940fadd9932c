import json
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from jwt.algorithms import ECAlgorithm, RSAAlgorithm

from rxrule.errors import InputError
from rxrule.http.cds import examples
from rxrule.http.cds.settings import from_environment
from rxrule.service.store import cds, keys
from tests.cds.conftest import api_on
from tests.cds.support import binding, demo_call

BASE, ISSUER, ORIGIN = "https://cds.example.org/rx", "https://records.example.org/", "https://chart.example.org"
EC, RSA = ec.generate_private_key(ec.SECP384R1()), rsa.generate_private_key(65537, 2048)
STRANGER = ec.generate_private_key(ec.SECP384R1())


def jwk(key, kid):
    kind = ECAlgorithm if hasattr(key, "curve") else RSAAlgorithm
    return kind.to_jwk(key, as_dict=True) | {"kid": kid}


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def token(path="/cds-services", key=EC, alg="ES384", header=None, **changes):
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": BASE + path, "exp": now + 300, "iat": now, "jti": secrets.token_hex()} | changes
    given = {name: value for name, value in claims.items() if value is not None}
    signer = None if key is None else jwt.Key.load(key, alg)
    return bearer(jwt.api_jws.encode(json.dumps(given).encode(), signer, alg, {"kid": "ec"} | (header or {})))


@pytest.fixture(scope="module")
def processes(engine):
    """Two that need a key, then one on loopback with none."""
    issuers = {
        ISSUER: {"keys": [jwk(EC.public_key(), "ec"), jwk(RSA.public_key(), "rsa") | {"alg": "RS384"}]},
        "https://second.example.org/": {"keys": [jwk(STRANGER.public_key(), "ec")]},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RXRULE_CDS_BASE_URL", f"{BASE}/")
        patch.setenv("RXRULE_CDS_ISSUERS", json.dumps(issuers))
        patch.setenv("RXRULE_CDS_ORIGINS", f"{ORIGIN}, http://localhost:3000")
        return api_on(engine, require_key=True), api_on(engine, require_key=True), api_on(engine)


@pytest.fixture(scope="module")
def roles(engine):
    with engine.begin() as connection:
        return {role: bearer(keys.create(connection, "test", role)[1]) for role in ("admin", "recommend")}


@pytest.fixture
def api(processes, roles):
    assert processes[0].put("/cds-bindings/demo", json=binding(), headers=roles["admin"]).is_success
    return processes[0]


def test_each_call_needs_a_key_or_a_jwt_for_its_own_address(api, roles):
    calls = [("", None), ("/demo", demo_call()), ("/demo/feedback", examples.FEEDBACK)]
    for end, body in calls:
        path = f"/cds-services{end}"
        callers = [token(path), roles["admin"], roles["recommend"], {}, bearer("wrong"), token("/cds-services/other")]
        answers = [api.request("POST" if body else "GET", path, json=body, headers=caller) for caller in callers]
        assert [answer.status_code for answer in answers] == [200] * 3 + [401] * 3


def test_the_calculators_link_is_under_the_configured_address(api, roles):
    [card] = api.post("/cds-services/demo", json=demo_call(), headers=roles["recommend"]).json()["cards"]
    assert card["links"][0]["url"] == f"{BASE}/ui/models/demo/calculator"


def test_only_the_admin_publishes_or_reads_bindings(api, roles):
    calls = [("GET", ""), ("PUT", "/demo"), ("GET", "/demo"), ("DELETE", "/demo"), ("GET", "/demo/feedback")]
    for verb, end in calls:
        path = f"/cds-bindings{end}"
        for caller in ({}, roles["recommend"], token(path)):
            assert api.request(verb, path, json=binding(), headers=caller).status_code in (401, 403)


@pytest.mark.parametrize(
    "fields",
    [
        {"key": RSA, "alg": "RS384", "header": {"kid": "rsa"}},
        {"aud": ["https://other.example.org", f"{BASE}/cds-services"], "tenant": "one"},
        {"key": STRANGER, "iss": "https://second.example.org/"},
    ],
)
def test_a_jwt_may_take_any_form_that_the_specification_allows(api, fields):
    assert api.get("/cds-services", headers=token(**fields)).status_code == 200


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        *(({claim: None}, f"`{claim}`") for claim in ("iss", "aud", "exp", "iat", "jti")),
        ({"iss": "https://unknown.example.org/"}, "no key"),
        ({"iss": [ISSUER]}, "`iss`"),
        ({"header": {"kid": "unknown"}}, "no key"),
        ({"header": {"typ": "at+jwt"}}, "`typ`"),
        ({"key": None, "alg": "none"}, "`alg`"),
        ({"key": "s" * 64, "alg": "HS384"}, "`alg`"),
        ({"key": RSA, "alg": "RS256", "header": {"kid": "rsa"}}, "`alg`"),
        ({"key": STRANGER, "header": {"jwk": jwk(STRANGER.public_key(), "ec")}}, "which key signed"),
        ({"key": ec.generate_private_key(ec.SECP256R1()), "alg": "ES256"}, "which key signed"),
        ({"aud": "http://127.0.0.1:8000/cds-services"}, "`aud`"),
        ({"exp": 1_000_000_000}, "expired"),
        ({"iat": 9_000_000_000}, "not valid yet"),
        ({"exp": float("inf")}, "`exp`"),
        ({"nbf": float("inf")}, "JWT"),
        ({"jti": ""}, "`jti`"),
    ],
)
def test_any_other_jwt_is_refused(api, fields, said):
    response = api.get("/cds-services", headers=token(**fields))
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert said in response.json()["detail"]


def test_a_jwt_works_once_across_processes(processes):
    same = token()
    with ThreadPoolExecutor(4) as pool:
        statuses = pool.map(lambda api: api.get("/cds-services", headers=same).status_code, processes[:2] * 2)
    assert sorted(statuses) == [200, 401, 401, 401]


def test_a_nonce_belongs_to_its_issuer_and_is_forgotten_long_after_it_expires(engine):
    with engine.begin() as connection:
        uses = [("a", 0), ("a", time.time()), ("a", time.time()), ("b", time.time())]
        assert [cds.use_token(connection, issuer, "once", end) for issuer, end in uses] == [True, True, False, True]


def test_a_bad_jwt_is_refused_even_where_none_is_needed(processes):
    assert processes[2].get("/cds-services").status_code == 200
    assert processes[2].get("/cds-services", headers=token(key=STRANGER)).status_code == 401


def test_only_listed_origins_may_read_and_only_the_cds_services(api, processes):
    def allowed(path, origin):
        asked = {
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization,content-type",
        }
        response = api.options(path, headers={"Origin": origin, **asked})
        return response.is_success and response.headers.get("access-control-allow-origin") == origin

    assert allowed("/cds-services/demo", ORIGIN)
    assert not allowed("/cds-services/demo", "https://other.example.org")
    assert not allowed("/cds-bindings/demo", ORIGIN)
    browser = {"Origin": ORIGIN, "Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "cors"}
    for caller, status in ((token(), 200), ({}, 401)):
        response = processes[2].get("/cds-services", headers=browser | caller)
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (status, ORIGIN)


@pytest.mark.parametrize(
    "purpose", [{"use": "enc"}, {"alg": "RSA-OAEP-256"}, {"key_ops": ["wrapKey"]}, {"kty": "OKP", "crv": "X25519"}]
)
def test_a_key_set_loads_without_its_encryption_keys(purpose, monkeypatch):
    listed = [jwk(RSA.public_key(), "encrypts") | purpose, jwk(EC.public_key(), "signs") | {"use": "sig"}]
    monkeypatch.setenv("RXRULE_CDS_BASE_URL", BASE)
    monkeypatch.setenv("RXRULE_CDS_ISSUERS", json.dumps({ISSUER: {"keys": listed}}))
    assert [key.kid for key in from_environment().issuers[ISSUER].keys] == ["signs"]


@pytest.mark.parametrize(
    "fields",
    [
        {"issuers": {ISSUER: {"keys": [jwk(EC.public_key(), "ec")]}}},
        {"issuers": "not JSON"},
        {"origins": "*"},
        {"base_url": "cds.example.org"},
        *(
            {"base_url": BASE, "issuers": {ISSUER: {"keys": [key]}}}
            for key in (
                jwk(EC, "private"),
                jwk(EC.public_key(), "only-encrypts") | {"use": "enc"},
                jwk(rsa.generate_private_key(65537, 1024).public_key(), "short"),
                {"kid": "shared", "kty": "oct", "k": "c2VjcmV0"},
                {"kid": "broken", "kty": "EC", "crv": "P-384", "x": "AA", "y": "AA"},
            )
        ),
    ],
)
def test_unsafe_settings_are_refused_without_quoting_a_key(fields, monkeypatch):
    for name, value in fields.items():
        monkeypatch.setenv(f"RXRULE_CDS_{name.upper()}", value if isinstance(value, str) else json.dumps(value))
    with pytest.raises(InputError, match="RXRULE_CDS_") as refusal:
        from_environment()
    assert jwk(EC, "private")["d"] not in str(refusal.value)
