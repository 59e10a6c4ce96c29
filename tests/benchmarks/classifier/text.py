"""Free text: as the only feature, against TF-IDF with logistic regression, and as an irrelevant extra column."""

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from tests.benchmarks.classifier.datasets import iterate_splits
from tests.benchmarks.classifier.trials import compute_specificity, print_table

from triway import ShadowedBallClassifier

# The baseline's `TfidfVectorizer` options for each file in text/. Each has the columns `text` and `label`.
VECTORIZER_OPTIONS = {"imdb": {}, "rotten_tomatoes": {}, "chinese_reviews": {"analyzer": "char", "ngram_range": (1, 2)}}
TRAIN_SIZES, TEST_SIZE = (500, 2_000), 2_000
TABULAR_DATASETS = ["campus_placement", "ibm_attrition", "mammographic", "pima"]


def run_benchmark(data_directory, cache_directory):
    tables = {
        name: pd.read_csv(data_directory / "text" / f"{name}.csv").sample(frac=1, random_state=0)
        for name in VECTORIZER_OPTIONS
    }
    results = {
        (name, size): evaluate_text_only(tables[name], size, VECTORIZER_OPTIONS[name])
        for name in VECTORIZER_OPTIONS
        for size in TRAIN_SIZES
    }
    print_table("On text alone", pd.DataFrame(results).T, 3)
    noise = tables["rotten_tomatoes"].text
    losses = {name: evaluate_noise_column(data_directory, name, noise) for name in TABULAR_DATASETS}
    print_table("Log loss with a column of unrelated text", pd.DataFrame(losses), 4)


def evaluate_text_only(table, size, options):
    train, test = table[:size], table[-TEST_SIZE:]
    model = ShadowedBallClassifier(must_not_miss=1).fit(train[["text"]], train.label)
    baseline = make_pipeline(TfidfVectorizer(**options), LogisticRegression()).fit(train.text, train.label)
    assessment, is_positive = model.assess(test[["text"]]), (test.label == 1).to_numpy()
    risks = {"": assessment.probabilities[:, 1], "peer's ": baseline.predict_proba(test.text)[:, 1]}
    metrics = {
        "AUC": roc_auc_score,
        "log loss": log_loss,
        "cleared": lambda is_positive, risk: compute_specificity(risk, is_positive),
    }
    decisions = model.operating_point_.decide(assessment)
    return {
        f"{prefix}{name}": metric(is_positive, risk)
        for name, metric in metrics.items()
        for prefix, risk in risks.items()
    } | {"missed by default": np.mean((~decisions.is_referred & (decisions.predicted_class == 0))[is_positive])}


def evaluate_noise_column(data_directory, name, texts):
    losses = []
    for split in iterate_splits(data_directory, name, 0, min_test_rows=1_000):
        original = split.train, split.test
        noisy = [frame.assign(note=texts.to_numpy()[frame.index]) for frame in original]
        for train, test in (original, noisy):
            model = ShadowedBallClassifier().fit(train, split.train_labels)
            losses.append(log_loss(split.test_labels, model.predict_proba(test)))
    return pd.Series(np.reshape(losses, (-1, 2)).mean(axis=0), ["without", "with"])
