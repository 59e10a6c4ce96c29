"""The paper's experiment: ten folds of its eleven public datasets, with training labels flipped."""

from itertools import product

import pandas as pd
from tests.benchmarks.classifier.baselines import METHODS
from tests.benchmarks.classifier.datasets import PAPER_DATASETS, load_dataset
from tests.benchmarks.classifier.trials import average_by_dataset, print_table, run_trials

NOISE_RATES = [0.1, 0.2, 0.3, 0.4]
# The means of the paper's Table II over these datasets.
PAPER_RESULTS = pd.DataFrame({"accuracy": [0.871, 0.844, 0.788, 0.715], "cost": [1.26, 1.28, 1.44, 2.14]}, NOISE_RATES)


def run_benchmark(data_directory, cache_directory):
    records = []
    for method, name, noise in product(("published", "committee"), PAPER_DATASETS, NOISE_RATES):
        options = {"fold_count": 10, "min_test_rows": len(load_dataset(data_directory, name)[1])}
        records += run_trials(method, METHODS[method], data_directory, name, noise, cache_directory, **options)
    results = average_by_dataset(records)
    means = results.groupby(["method", "noise"]).mean()
    published, committee = means.loc["published"], means.loc["committee"]
    rows = {
        "accuracy, the paper": PAPER_RESULTS.accuracy,
        "accuracy, published": published.accuracy,
        "review rate, published": published.review_rate,
        "cost, the paper": PAPER_RESULTS.cost,
        "cost, published": published.cost,
        "cost, committee, default referral": committee.cost,
        "review rate of that": committee.review_rate,
        "cost, committee, default referral cut off at 10%": committee.cost_within_10,
        "review rate of this": committee.review_within_10,
        "its ratio to the paper's": committee.cost_within_10 / PAPER_RESULTS.cost,
        "cost, committee, always 10% referred": committee.cost_at_10,
    }
    print_table("Means over the sets, by label noise", pd.DataFrame(rows).T, 3)
    print_table("Accuracy of the published method by set", results.accuracy.loc["published"].unstack("noise"), 3)
