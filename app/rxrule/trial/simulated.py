"""Data that the package itself simulated are marked by their ids, so that no answer from them passes for real."""

import pandas as pd

SIMULATED = "The data are simulated, so this says nothing about real patients."
ID_PREFIX = "simulated-"


def warn_if_simulated(table: pd.DataFrame) -> list[str]:
    """Ids survive an upload in any format."""
    first_ids = (
        table.iat[0, place]
        for place, name in enumerate(table.columns.tolist())
        if str(name).lower() == "id" and len(table)
    )
    return [SIMULATED] if any(str(cell).startswith(ID_PREFIX) for cell in first_ids) else []
