"""Conversion of format 1 models, which stored one array per field. The constants are those that its code used."""

import json
from typing import Any

import numpy as np

from triway.common.errors import InputError
from triway.triage.predictor import Predictor
from triway.triage.predictor.ball_map import MapSpace
from triway.triage.predictor.calibration import Calibration
from triway.triage.predictor.columns import ColumnEncoder
from triway.triage.predictor.committee import Committee, FirstPass, FoldModel, PackedTrees, RadialModel, RampModel
from triway.triage.predictor.features import FeatureEncoder
from triway.triage.predictor.guards import Guards
from triway.triage.predictor.published import PublishedModel, ShadowedSpace
from triway.triage.predictor.serialization import DAMAGED_MODEL_MESSAGE, Arrays

_UNUSED_KEYS = {"classes", "encoding.rates.columns", "encoding.scaled.columns", "method.setting"}


def predictor_from(arrays: Arrays) -> Predictor:
    """Convert the format 1 model in `arrays` to a `Predictor` with identical results, including its extreme values.

    Raise `InputError` for a missing, unknown or malformed array.
    """
    try:
        unchecked = _convert_arrays(arrays).to_arrays()
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(DAMAGED_MODEL_MESSAGE) from error
    return Predictor.from_arrays(unchecked)


def migrate_classifier_arrays(arrays: Arrays) -> Arrays:
    """Convert the format 1 `arrays` of `ShadowedBallClassifier.to_arrays` to the current format."""
    settings = json.loads(arrays["settings"].item()) | {"repeats": []}
    del settings["format"]
    settings["policy"]["miss_bound"] = None
    return {**arrays, **predictor_from(arrays).to_arrays(), "settings": np.array(json.dumps(settings))}


def _convert_arrays(arrays: Arrays) -> Predictor:
    remaining = {key: arrays[key] for key in arrays if key not in _UNUSED_KEYS and not key.startswith("held_out")}

    def pop_values(prefix: str, keys: str) -> list[Any]:
        values = [remaining.pop(f"{prefix}.{key}") for key in keys.split()]
        return [value.copy() if value.ndim else value.item() for value in values]

    def pop_item_keys(key: str) -> list[str]:
        if (item_count := remaining.pop(key).item()) > len(remaining):
            raise ValueError(f"{key} counts {item_count} items, but only {len(remaining)} arrays remain")
        return [f"{key}.{index}" for index in range(item_count)]

    def pop_space(key: str) -> ShadowedSpace:
        return ShadowedSpace(*pop_values(key, "centres radii counts alpha"))

    def pop_trees(key: str) -> PackedTrees:
        roots, axes, children, normals, offsets, votes = pop_values(key, "roots axes children normals offsets votes")
        return PackedTrees(roots, axes, children, normals, offsets, votes, min_share=0.12)

    def pop_fold(key: str) -> FoldModel:
        ramps, landmarks = (pop_item_keys(f"{key}.directions.{name}") for name in ("ramps", "landmarks"))
        fits: list[RampModel | RadialModel]
        fits = [RampModel(*pop_values(item, "features scales weights lows highs")) for item in ramps]
        fits += [RadialModel(*pop_values(item, "features scales weights centres")) for item in landmarks]
        first_pass = FirstPass(tuple(fits), *pop_values(key, "directions.biases"))
        trees = tuple(map(pop_trees, pop_item_keys(f"{key}.benches")))
        return FoldModel(first_pass, trees, tie_break_weight=1e-3, temperature=4.0)

    names, types, categories, column_indices = pop_values("columns", "names kinds levels level_columns")
    levels = tuple(tuple(categories[column_indices == column].tolist()) for column in range(len(names)))
    sources, rates = pop_values("encoding", "columns rates.excesses")
    feature_levels, knots, heights, medians = pop_values("encoding.scaled", "levels knots heights medians")
    slope, biases, noise = pop_values("method.calibration", "slope biases noise")
    calibration = Calibration(slope, biases, noise, floor=1e-4)
    average, weights, plane, flatness = pop_values("atlas", "average weights plane flatness")
    predictor = Predictor(
        ColumnEncoder(tuple(names.tolist()), types, levels, max_magnitude=1e30),
        FeatureEncoder(sources, feature_levels, knots, heights, medians, rates, vocabularies=()),
        PublishedModel(pop_space("method.space"), vote_weight=0.1, winner_margin=1e-3, calibration=calibration)
        if json.loads(remaining.pop("settings").item())["method"] == "published"
        else Committee(tuple(map(pop_fold, pop_item_keys("method.panels"))), calibration),
        Guards(*pop_values("guards", "low high least importance most_blank centres farthest disputed")),
        MapSpace(average, weights, pop_space("atlas.space"), plane, flatness),
        has_extremes=True,
    )
    if remaining:
        raise ValueError(f"Unknown keys: {sorted(remaining)}")
    return predictor
