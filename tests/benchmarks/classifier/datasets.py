"""The public datasets, and the folds and label noise shared by all methods."""

import io
import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold

PAPER_DATASETS = [
    *("banknote", "elect", "endgame", "fourclass", "mushroom", "nhanes_age"),
    *("online_shoppers", "satimage", "segment", "shill_bidding", "spectf"),
]
LEAK_FREE_DATASETS = ["elect_noleak", "nhanes_age_noleak"]

# (file name, outcome column, ID or leaking columns). Integer column labels mean that the file has no header.
REAL_DATASETS = {
    "adult": ("adult.data", 14, []),
    "campus_placement": ("campus_placement.csv", "status", ["sl_no", "salary"]),
    "chronic_kidney": ("chronic_kidney_disease.csv", "class", []),
    "cleveland": ("cleveland_heart.csv", "class", []),
    "ctg": ("CTG.xls", "NSP", []),
    "dermatology": ("dermatology.data", 34, []),
    "heart_failure": ("heart_failure_clinical_records.csv", "DEATH_EVENT", ["time"]),
    "hypothyroid": ("hypothyroid.data", 0, []),
    "ibm_attrition": ("ibm_hr_attrition.csv", "Attrition", ["EmployeeNumber"]),
    "indian_liver": ("indian_liver_patient.csv", "Sickness", []),
    "mammographic": ("mammographic_masses.data", 5, []),
    "pima": ("pima-indians-diabetes.csv", 8, []),
    "wdbc": ("wdbc.data", 1, [0]),
}
ALL_DATASETS = [*PAPER_DATASETS, *LEAK_FREE_DATASETS, *REAL_DATASETS]

# Every third dataset above, with its variant. None was used to tune the model.
HELD_OUT_DATASETS = [*[*PAPER_DATASETS, *REAL_DATASETS][2::3], "nhanes_age_noleak"]
DEVELOPMENT_DATASETS = [name for name in ALL_DATASETS if name not in HELD_OUT_DATASETS]


@dataclass(frozen=True)
class Split:
    train: pd.DataFrame
    train_labels: np.ndarray
    """Class indices, including the flipped ones."""
    test: pd.DataFrame
    test_labels: np.ndarray
    positive_class: int
    """The rarest class, before any label is flipped."""
    class_count: int


@cache
def load_dataset(data_directory, name):
    """Return the features of the dataset `name` and the class index of each row."""
    if name in REAL_DATASETS:
        table, outcome = _read_real_dataset(data_directory, name)
    else:
        directory = data_directory / "classify" / ("variants" if name in LEAK_FREE_DATASETS else "")
        table = pd.read_csv(directory / f"{name}.csv")
        outcome = table.pop("label")
    return table.rename(columns=str), np.unique(outcome, return_inverse=True)[1]


def _read_real_dataset(data_directory, name):
    file_name, outcome, excluded = REAL_DATASETS[name]
    path = data_directory / "real" / file_name
    if name == "ctg":
        table = pd.read_excel(path, sheet_name="Raw Data", engine="calamine").dropna(subset=outcome)
        return table.loc[:, "LB":"Tendency"], table[outcome]
    text = path.read_text("utf-8-sig").replace("\t", "").replace(",,no", ",no").replace("ckd,", "ckd")
    header = None if isinstance(outcome, int) else 0
    table = pd.read_csv(io.StringIO(text), header=header, na_values="?", skipinitialspace=True, comment="#")
    labels = table.pop(outcome)
    return table.drop(columns=excluded), labels > 0 if name == "cleveland" else labels


def iterate_splits(data_directory, name, noise, fold_count=5, min_test_rows=2_500):
    """Yield stratified folds, from up to two shuffles, until `min_test_rows` rows have been tested."""
    table, true_classes = load_dataset(data_directory, name)
    counts = np.bincount(true_classes)
    rng = np.random.default_rng([zlib.crc32(name.encode()), round(noise * 100)])
    splitter, tested_count = RepeatedStratifiedKFold(n_splits=fold_count, n_repeats=2, random_state=0), 0
    for train, test in splitter.split(table, true_classes):
        labels = flip_labels(true_classes[train], noise, len(counts), rng)
        yield Split(table.iloc[train], labels, table.iloc[test], true_classes[test], int(counts.argmin()), len(counts))
        tested_count += len(test)
        if tested_count >= min_test_rows:
            return


def flip_labels(labels, noise, class_count, rng):
    """Return `labels` with a fraction `noise` of them changed to another class at random."""
    rows = rng.choice(len(labels), round(noise * len(labels)), replace=False)
    noisy = labels.copy()
    noisy[rows] = (labels[rows] + rng.integers(1, class_count, len(rows))) % class_count
    return noisy
