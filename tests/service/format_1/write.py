"""Write the format 1 fixture from simulated data. Never run it again once format 1 is released.

python -m tests.service.format_1.write
"""

import json
from pathlib import Path

import rxrule
from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.methods.registry import METHODS
from rxrule.model.file import to_bytes
from rxrule.service.jobs import queue
from rxrule.service.store import models
from rxrule.service.store.database import connect
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial

FOLDER = Path(__file__).parent


def specs():
    for name, method in METHODS.items():
        few = {"rounds": 5} if "rounds" in method.options.model_fields else {}
        for number, options in enumerate((few, *method.warm_up)):
            yield f"{name}-{number}", DEMO_SPEC | {"method": name, "options": options, "repeats": 2}
    yield "owl-gaussian", DEMO_SPEC | {"method": "owl", "options": {"kernel": "gaussian"}, "evaluation": "none"}
    for name in DIAGNOSTIC_METHODS:
        yield name, {"method": name, "evaluation": "none", **{key: DEMO_SPEC[key] for key in ("outcome", "markers")}}


if __name__ == "__main__":
    for old in [*FOLDER.glob("*.rxrule"), *FOLDER.glob("database.sqlite*")]:
        old.unlink()
    engine, answers = connect(f"sqlite:///{FOLDER}/database.sqlite"), {}
    queue.migrate(engine)
    for name, spec in specs():
        model = rxrule.fit(demo_trial(150), threads=1, **spec)
        model.save(FOLDER / f"{name}.rxrule")
        answers[name] = model.answer(DEMO_PATIENT)
        with engine.begin() as connection:
            card = model.card.model_dump_json()
            models.add_ready(connection, name, method=spec["method"], card=card, content=to_bytes(model))
    with engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    engine.dispose()
    (FOLDER / "answers.json").write_text(json.dumps({"patient": DEMO_PATIENT, "answers": answers}, indent=1) + "\n")
