import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rxrule
from rxrule.fitting.loading import from_bytes
from rxrule.model.file import to_bytes
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def as_npy(array, **keywords):
    buffer = io.BytesIO()
    np.save(buffer, array, **keywords)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def files():
    options = {
        "logistic_boosting": {"rounds": 5},
        "tree_boosting": {"rounds": 5},
        "adaboost": {"rounds": 5},
        "aipwe": {},
    }
    fits = (
        rxrule.fit(demo_trial(200), method=name, options=own, repeats=2, **DEMO_SPEC) for name, own in options.items()
    )
    return [to_bytes(model) for model in fits]


def test_a_model_file_is_an_npz_without_pickle_or_patients():
    small, large = (to_bytes(rxrule.fit(demo_trial(size), method="logistic_mle", **DEMO_SPEC)) for size in (300, 6000))
    with np.load(io.BytesIO(large), allow_pickle=False) as arrays:
        assert max(arrays[name].size for name in arrays if name != "model.json") < 300
    assert len(large) < 1.1 * len(small)


def test_a_newer_format_is_refused_by_name(files):
    members = members_of(files[0])
    members["model.json"] = json.dumps(json.loads(members["model.json"]) | {"version": 99})
    with pytest.raises(rxrule.InputError, match=r"format version 99.*Upgrade"):
        from_bytes(zipped(members))


def test_pickles_and_other_files_are_refused(files):
    pickled = members_of(files[0]) | {"0.npy": as_npy(np.array([print], object), allow_pickle=True)}
    for content in (b"", b"age,arm\n1,2\n", files[0][:-30], zipped({"model.json": "[]"}), zipped(pickled)):
        with pytest.raises(rxrule.InputError, match="damaged"):
            from_bytes(content)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.data())
def test_a_tampered_array_is_refused_or_still_gives_finite_answers(files, data):
    members = members_of(data.draw(st.sampled_from(files)))
    name = data.draw(st.sampled_from(sorted(set(members) - {"model.json"})))
    array = np.load(io.BytesIO(members[name]))
    if data.draw(st.booleans()):
        array = data.draw(st.sampled_from([array[:-1], array[None], array.ravel()[:0], array.astype(np.float32)]))
    else:
        values = st.integers(-(2**62), 2**62) | st.integers(-3, 30) if array.dtype.kind == "i" else st.floats()
        array.flat[data.draw(st.integers(0, array.size - 1))] = data.draw(values)
    try:
        model = from_bytes(zipped(members | {name: as_npy(array)}))
    except rxrule.InputError:
        return
    assert json.loads(json.dumps(model.answer(DEMO_PATIENT), allow_nan=False))["recommendation"] in model.arms
