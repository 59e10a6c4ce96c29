"""An index over the append-only review records. An undo is a further record."""

from collections.abc import Mapping
from functools import cached_property

import pandas as pd

from triway.storage.records import PredictionView, Review, ReviewStage

_DTYPES = frozendict(row_id="int", entry_id="int", outcome="str", is_parked="bool", has_seen_prediction="bool")


class ReviewIndex:
    """The reviews in effect for each stage and row ID."""

    def __init__(self, reviews: Mapping[int, Review], prediction_views: Mapping[int, PredictionView]) -> None:
        self._prediction_views = prediction_views
        self._stacks: dict[ReviewStage, dict[int, list[Review]]] = {stage: {} for stage in ReviewStage}
        self._tables: dict[ReviewStage, pd.DataFrame] = {}
        for review in reviews.values():
            stack = self._stacks[review.stage].setdefault(review.row_id, [])
            stack.pop() if review.undone_entry_id else stack.append(review)
            if review.stage is ReviewStage.EXTRA:
                self._reopen_adjudication(review)

    def _reopen_adjudication(self, opinion: Review) -> None:
        """Demote an adjudication that did not consider the dissenting `opinion` to one more opinion."""
        settled = self.get_current(opinion.row_id, ReviewStage.ADJUDICATION)
        if settled and settled.outcome and opinion.outcome not in (None, settled.outcome):
            self._stacks[ReviewStage.EXTRA][opinion.row_id].insert(-1, settled)
            self._stacks[ReviewStage.ADJUDICATION][opinion.row_id].clear()

    def list_opinions(self, row_id: int) -> list[Review]:
        """Return every review of `row_id` that is in effect, at any stage."""
        current = (self.get_current(row_id, stage) for stage in ReviewStage if stage is not ReviewStage.EXTRA)
        return [*filter(None, current), *self._stacks[ReviewStage.EXTRA].get(row_id, ())]

    @cached_property
    def opinions(self) -> pd.DataFrame:
        """Every review that is in effect, oldest first, indexed by row ID."""
        tables = [self.get_table(stage) for stage in ReviewStage]
        return pd.concat(tables).sort_values("entry_id")

    def get_current(self, row_id: int, stage: ReviewStage) -> Review | None:
        stack = self._stacks[stage].get(row_id)
        return stack[-1] if stack else None

    def get_note(self, row_id: int, stage: ReviewStage) -> str:
        return review.note if (review := self.get_current(row_id, stage)) else ""

    @cached_property
    def prediction_views(self) -> set[tuple[int, str]]:
        """The (row ID, reviewer) pairs for which the reviewer viewed the model's prediction."""
        return {(view.row_id, view.reviewer) for view in self._prediction_views.values()}

    def get_table(self, stage: ReviewStage) -> pd.DataFrame:
        """Return the reviews in effect at `stage`, by row ID. Only `EXTRA` has several for one row."""
        if stage not in self._tables:
            start = 0 if stage is ReviewStage.EXTRA else -1
            current = [review for stack in self._stacks[stage].values() for review in stack[start:]]
            table = pd.DataFrame(current, columns=list(Review._fields))
            self._tables[stage] = table.astype(dict(_DTYPES)).set_index("row_id")
        return self._tables[stage]

    def get_outcomes(self, stage: ReviewStage) -> pd.Series[str]:
        return self.get_table(stage)["outcome"].dropna()

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The `first` and `second` outcome of each case that has both."""
        first, second = self.get_outcomes(ReviewStage.FIRST), self.get_outcomes(ReviewStage.SECOND)
        return pd.DataFrame({"first": first, "second": second}).dropna()

    @cached_property
    def disagreements(self) -> pd.Index:
        """The row IDs for which a later opinion differs from the first, the most recently contested first."""
        later = pd.concat([self.get_table(ReviewStage.SECOND), self.get_table(ReviewStage.EXTRA)])
        later = later.join(self.get_outcomes(ReviewStage.FIRST).rename("first"), how="inner").dropna(subset="outcome")
        return later[later["outcome"] != later["first"]].sort_values("entry_id", ascending=False).index.unique()

    @cached_property
    def confirmed(self) -> pd.Series[str]:
        """The outcome that reviewers confirmed, by row ID. A disagreement has none until it is adjudicated."""
        first, adjudicated = self.get_outcomes(ReviewStage.FIRST), self.get_outcomes(ReviewStage.ADJUDICATION)
        return first.mask(first.index.isin(self.disagreements), adjudicated.reindex(first.index)).dropna()
