"""Fixed thresholds derived from the loss of each correct and incorrect decision."""

from dataclasses import dataclass

from triway.common.arrays import FloatArray
from triway.common.errors import InputError


@dataclass(frozen=True)
class Losses:
    """The loss matrix from which the method "losses" derives its thresholds.

    Parameters
    ----------
    accept_good, defer_good, reject_good : float, default=0, 3, 10
        The loss of each action on a good candidate: PP, BP and NP in the paper.
    accept_weak, defer_weak, reject_weak : float, default=10, 3, 0
        The loss of each action on a weak candidate: PN, BN and NN in the paper.
    """

    accept_good: float = 0
    defer_good: float = 3
    reject_good: float = 10
    accept_weak: float = 10
    defer_weak: float = 3
    reject_weak: float = 0

    def __post_init__(self) -> None:
        if not 0 <= self.accept_good <= self.defer_good < self.reject_good:
            raise InputError("For a good candidate, accepting must cost least and rejecting most.")
        if not 0 <= self.reject_weak <= self.defer_weak < self.accept_weak:
            raise InputError("For a weak candidate, rejecting must cost least and accepting most.")
        if self.beta >= self.alpha:
            raise InputError("With these losses deferring never pays. Lower the losses of deferring.")

    @property
    def alpha(self) -> float:
        """The acceptance threshold, (PN - BN) / ((PN - BN) + (BP - PP))."""
        saving = self.accept_weak - self.defer_weak
        return saving / (saving + self.defer_good - self.accept_good)

    @property
    def beta(self) -> float:
        """The rejection threshold, (BN - NN) / ((BN - NN) + (NP - BP))."""
        penalty = self.defer_weak - self.reject_weak
        return penalty / (penalty + self.reject_good - self.defer_good)

    def compute_costs(
        self, accepted: FloatArray, deferred: FloatArray, rejected: FloatArray
    ) -> tuple[float, float, float]:
        """Return each region's decision cost: the sum of s * good loss + (1 - s) * weak loss over its scores s."""

        def sum_losses(scores: FloatArray, good_loss: float, weak_loss: float) -> float:
            return float((scores * good_loss + (1 - scores) * weak_loss).sum())

        return (
            sum_losses(accepted, self.accept_good, self.accept_weak),
            sum_losses(deferred, self.defer_good, self.defer_weak),
            sum_losses(rejected, self.reject_good, self.reject_weak),
        )
