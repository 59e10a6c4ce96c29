"""TOPSIS: one closeness per candidate, from their distances to the best and the worst scores."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from triway.common.arrays import FloatArray
from triway.selection.scoring.criteria import Criterion
from triway.selection.scoring.scorer import SCORE_DECIMALS, CriterionScale, Scale, sum_correlated_errors

BLOCK_SIZE = 6144


class TopsisScorer:
    """The `Scorer` whose overall score is TOPSIS closeness. Each attribute has shape (criteria, 1)."""

    def __init__(self, criteria: Sequence[Criterion], scale: Scale) -> None:
        low, high, unit, multiplier = np.array([scale[c.name] for c in criteria], dtype=float).T[..., None]
        factor = np.divide(multiplier, unit, out=np.zeros_like(unit), where=unit > 0)
        is_reversed = np.array([[c.lower_is_better] for c in criteria])
        self._worst: FloatArray = np.where(is_reversed, high, low)
        self._factor: FloatArray = np.where(is_reversed, -factor, factor)
        """Converts a score difference to a distance toward the best score."""
        self._span: FloatArray = (high - low) * factor
        """The distance from the worst score to the best."""

    @staticmethod
    def fit_scale(scores: FloatArray, criteria: Sequence[Criterion], previous_scale: Scale | None) -> Scale:
        """Use the first nonzero standard deviation as the unit or, if `previous_scale` is None, the paper's norm.

        A criterion's influence on closeness grows with the distance between its ideal points and with the square of its
        multiplier. So a declared range, whose bounds may lie far from every score, is not used, and the multiplier of a
        fixed scale is the square root of the weight.
        """

        def build_scale(criterion: Criterion, low: float, high: float, mean: float, squares: float) -> CriterionScale:
            if previous_scale is None:  # The Euclidean norm of x, or of max - x where lower is better.
                shift = mean - high if criterion.lower_is_better else mean
                return CriterionScale(low, high, math.sqrt(squares + scores.shape[1] * shift * shift), criterion.weight)
            previous = previous_scale.get(criterion.name, CriterionScale(low, high, 0, 0))
            unit = previous.unit or (math.sqrt(squares / scores.shape[1]) if low < high else 0.0)
            return CriterionScale(min(low, previous.low), max(high, previous.high), unit, math.sqrt(criterion.weight))

        return {c.name: build_scale(c, *row) for c, row in zip(criteria, _summarize_scores(scores), strict=True)}

    def compute_overall(self, scores: FloatArray) -> FloatArray:
        closeness = np.empty((1, scores.shape[1]))
        for block, output in zip(_split_blocks(scores), _split_blocks(closeness), strict=True):
            output[:] = _to_closeness(*(np.einsum("cp,cp->p", d, d) for d in self._iterate_distances(block)))
        return closeness.ravel()

    def propagate_errors(self, scores: FloatArray, errors: FloatArray, correlation: FloatArray) -> FloatArray:
        """Propagate `errors` to first order."""
        offsets = np.array([offset.copy() for offset in self._iterate_distances(scores)])
        distances = np.linalg.norm(offsets, axis=1, keepdims=True)
        # The gradient is undefined at an ideal point, so use the direction from the worst point to the best.
        diagonal = np.broadcast_to(self._span / (np.linalg.norm(self._span) or 1), offsets.shape).copy()
        directions = np.divide(offsets, distances, out=diagonal, where=distances > 1e-9 * distances.sum(axis=0))
        total = np.where(self._span.any(), distances.sum(axis=0), 1)
        gradient = (directions * distances[::-1]).sum(axis=0) / total**2 * self._factor
        return sum_correlated_errors(gradient * errors, correlation).round(SCORE_DECIMALS)

    def vary_criterion(self, scores: FloatArray) -> Callable[[int, FloatArray], FloatArray]:
        squares = self._compute_squares(scores)
        totals = squares.sum(axis=1)

        def rescore_criterion(index: int, row: FloatArray) -> FloatArray:
            other_squares = np.maximum(totals - squares[:, index], 0)
            return _to_closeness(*other_squares + self._compute_squares(row, index))

        return rescore_criterion

    def vary_weights(self, scores: FloatArray, is_fixed_scale: bool) -> Callable[[FloatArray], FloatArray]:
        squares, exponent = self._compute_squares(scores), 1 if is_fixed_scale else 2  # See `fit_scale`.
        return lambda factors: _to_closeness(*factors**exponent @ squares)

    def _iterate_distances(self, scores: FloatArray, index: int | slice = slice(None)) -> Iterator[FloatArray]:
        """Yield the distances on the criteria at `index` from the worst, then from the best, in one reused buffer."""
        distances = scores - self._worst[index]
        yield np.multiply(distances, self._factor[index], out=distances)
        yield np.subtract(self._span[index], distances, out=distances)

    def _compute_squares(self, scores: FloatArray, index: int | slice = slice(None)) -> FloatArray:
        return np.array([np.square(distances) for distances in self._iterate_distances(scores, index)])


def _to_closeness(to_worst: FloatArray, to_best: FloatArray) -> FloatArray:
    """Return s = d- / (d+ + d-) from squared distances. If the best and the worst coincide, 0 / 0 is taken as 0.5."""
    from_worst = np.sqrt(to_worst)
    total = np.sqrt(to_best) + from_worst
    scores: FloatArray = from_worst / total if total.all() else np.full(total.shape, 0.5)
    return scores.round(SCORE_DECIMALS, out=scores)


def _split_blocks(scores: FloatArray) -> Iterator[FloatArray]:
    """Split `scores` into blocks of `BLOCK_SIZE` candidates, which stay in the CPU cache between operations."""
    return (scores[:, start : start + BLOCK_SIZE] for start in range(0, scores.shape[1], BLOCK_SIZE))


def _summarize_scores(scores: FloatArray) -> list[list[float]]:
    """Return [min, max, mean, sum((x - mean)^2)] per criterion in one pass, which halves the time of NumPy's four."""
    summaries = []
    for block in _split_blocks(scores):
        size = np.full(len(block), block.shape[1])
        mean = np.einsum("cp->c", block) / size
        deviations = block - mean[:, None]
        summaries.append([block.min(axis=1), block.max(axis=1), size, mean, np.vecdot(deviations, deviations)])
    lows, highs, sizes, means, squares = np.swapaxes(summaries, 0, 1)
    mean = (sizes * means).sum(axis=0) / scores.shape[1]
    total_squares = (squares + sizes * (means - mean) ** 2).sum(axis=0)
    return list(np.transpose([lows.min(axis=0), highs.max(axis=0), mean, total_squares]).tolist())
