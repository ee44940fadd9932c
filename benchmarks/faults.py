"""kill -9 a child, a worker or the server at random moments, and check every fit against an undisturbed run.

python -m benchmarks.faults [--kills 50] [--database EMPTY_POSTGRESQL_URL]
"""

import argparse
import random
import tempfile

from tests.service.faults import survive

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--database", default="sqlite:///rxrule.db")
    arguments = parser.parse_args()
    victims = random.Random(0).choices(["child", "worker", "server"], k=arguments.kills)
    with tempfile.TemporaryDirectory() as folder:
        killed = survive(folder, arguments.database, victims)
    print(f"{killed.total()} kills landed during fits: {dict(killed)}")
    print("Every fit ended once with the same numbers, and no process was left.")
