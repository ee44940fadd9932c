"""The breast cancer data of van 't Veer et al. (2002), with default options, beside Komori's poster.

python -m benchmarks.pauc.vantveer FOLDER   # the folder that holds the two vantveer_97_* files
"""

import argparse
from pathlib import Path

import pandas as pd

import rxrule
from rxrule.kernels.pauc.roc import partial_auc

CLINICAL = ["age", "diameter(mm)", "grade", "Angioinvasion", "ERp", "PRp", "Lymphocytic Infiltrate"]
FIRST_GENE = 12


def measure(frame, method, markers, seed, evaluation):
    spec = {"outcome": "metastases", "markers": markers, "where": {"set": ["train"]}, "evaluation": evaluation}
    model = rxrule.fit(frame, method=method, seed=seed, **spec)
    test = frame[frame["set"] == "test"]
    scores = model.score(test, extrapolate=True, allow_missing=True).score.to_numpy()
    case, apparent = (test.metastases == 1).to_numpy(), model.evaluation.apparent
    figures = {"train_auc": apparent.auc, "train_pauc": apparent.pauc, "markers": len(model.card.markers)}
    return model, figures | {"test_auc": partial_auc(scores, case), "test_pauc": partial_auc(scores, case, (0, 0.1))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    few = pd.read_csv(folder / "vantveer_97_clinical_11genes.csv")
    cut = few.assign(ERp=1 * (few.ERp > 0), PRp=1 * (few.PRp > 0))
    every = pd.read_csv(folder / "vantveer_97_all_24481genes.csv.xz")
    for title, frame, method, markers in (
        ("7 clinical markers (poster: AUC 0.882 and 0.869)", few, "auc_boost", CLINICAL),
        ("The same, with ERp and PRp cut at above 0", cut, "auc_boost", CLINICAL),
        ("The poster's 11 genes (poster: pAUC over 0.075 and 0.0024)", few, "pauc_boost", few.columns[FIRST_GENE:]),
        ("All 24,481 genes", every, "pauc_boost", every.columns[FIRST_GENE:]),
    ):
        model, first = measure(frame, method, markers, 0, "cross_fit")
        seeds = pd.DataFrame([first, *(measure(frame, method, markers, seed, "none")[1] for seed in range(1, 20))])
        print(f"\n{title}\nHeld-out AUC: {model.evaluation.auc}\nHeld-out pAUC: {model.evaluation.pauc}")
        table = pd.concat([seeds[:1].rename({0: "seed 0"}), seeds.agg(["min", "median", "max"])])
        print(table.round(4).to_string())
