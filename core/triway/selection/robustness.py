"""Sensitivity of a round's decisions to small changes in the weights."""

import numpy as np
import pandas as pd

from triway.common.progress import Progress, ignore_progress
from triway.selection.allocation.decisions import THREE_WAY_DECISIONS, Decision
from triway.selection.rounds import Round
from triway.selection.scoring.scorer import to_score_matrix

TRIAL_COUNT = 100
MAX_WEIGHT_CHANGE = 0.2
ROBUSTNESS_NOTE = (
    f"The round was worked out {TRIAL_COUNT} more times, with every weight moved at random by up to "
    f"{MAX_WEIGHT_CHANGE:.0%}. Listed are those who changed group, and how often they landed in each."
)


def compute_robustness(round_: Round, progress: Progress = ignore_progress) -> pd.DataFrame:
    """Return each candidate's decision frequencies when the weights of `round_` vary by up to `MAX_WEIGHT_CHANGE`."""
    rng = np.random.default_rng(0)
    rescore = round_.scorer.vary_weights(to_score_matrix(round_.values), round_.rules.has_fixed_scale)
    counts = np.zeros((len(Decision), len(round_.values)))
    rows = np.arange(len(round_.values))
    for trial in range(TRIAL_COUNT):
        progress(trial / TRIAL_COUNT)
        factors = rng.uniform(1 - MAX_WEIGHT_CHANGE, 1 + MAX_WEIGHT_CHANGE, len(round_.criteria))
        counts[round_.decide(rescore(factors)), rows] += 1
    shares = {decision.label: counts[decision] / TRIAL_COUNT for decision in THREE_WAY_DECISIONS}
    return pd.DataFrame({"Changed": 1 - counts[round_.proposed, rows] / TRIAL_COUNT, **shares}, round_.values.index)
