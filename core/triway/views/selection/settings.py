"""Text descriptions of a selection's settings, for the window, the audit log and the report."""

from dataclasses import astuple

import numpy as np

from triway.common.number_format import format_number, format_significant
from triway.common.text_format import format_list
from triway.selection import CombineMode, Criterion, Imputation, Method
from triway.selection.setup import SelectionSetup

DEMOGRAPHICS_LABEL = "Demographic columns, never scored"
METHOD_LABELS = {
    Method.PLANNED: "Planned: defer those nearest the last place, as many as can be reassessed",
    Method.PUBLISHED: "Published DDS3WD: cut at the largest density differences",
    Method.LOSSES: "Fixed thresholds, given directly or from six losses",
}
COMBINE_LABELS = {
    CombineMode.REPLACE: "A new score replaces the old one",
    CombineMode.AVERAGE: "A new score is averaged with the earlier ones",
}
BLANKS_LABELS = {
    Imputation.ASK: "Every blank score must be filled in",
    Imputation.WORST: "A blank counts as the worst score that anyone got",
    Imputation.MEDIAN: "A blank counts as the middle (median) score",
}


def describe_setup(setup: SelectionSetup, candidate_count: int) -> dict[str, str]:
    """Return each setting of `setup` as text, keyed by its label."""
    rules = setup.rules
    texts = {
        "Places": str(rules.places or "as many as the budget covers") if setup.has_places else "not chosen",
        "Rounds": str(rules.last_round or "as many as it takes"),
        "Method": METHOD_LABELS[rules.method],
    }
    if rules.budget:
        texts["Budget"] = f'{format_number(rules.budget, ",.10g")}, against "{rules.cost}"'
    if not rules.skips_unaffordable:
        texts["Funding stops"] = "at the first who costs more than is left"
    if rules.min_score is not None:
        texts["Minimum score for funding"] = format_significant(rules.min_score)
    texts |= {f"Reserved where {reserve}": f"at least {reserve.count}" for reserve in rules.reserves}
    if rules.first_acceptance_round > 1:
        texts["Nobody is accepted before round"] = str(rules.first_acceptance_round)
    if rules.method is Method.PLANNED and (rules.capacity or not rules.budget):
        capacities = rules.compute_capacities(candidate_count)
        texts["Can be reassessed in later rounds"] = format_list(capacities, 100) or "none"
    elif rules.method is Method.LOSSES and rules.thresholds:
        texts["Thresholds"] = "accept from {}, reject up to {}".format(*map(format_significant, rules.thresholds))
    elif rules.method is Method.LOSSES:
        template = "accept good {}, defer good {}, reject good {}, accept weak {}, defer weak {}, reject weak {}"
        texts["Losses"] = template.format(*map(format_significant, astuple(rules.losses)))
    return texts | {
        **{f'Criterion "{criterion.name}"': _describe_criterion(criterion) for criterion in rules.criteria},
        "New scores": COMBINE_LABELS[rules.combine],
        "Assessors' marks": "allow for leniency" if rules.pooled else "are plainly averaged",
        **{f'Guidance for "{name}"': text for name, text in setup.guidance.items()},
        "Shown to assessors": format_list(setup.visible_columns, 100) or "no column",
        "Waitlist": "everyone who could be given a place" if setup.waitlist_size is None else str(setup.waitlist_size),
        "Named in letters": setup.title or "not named",
        **({"Also in the mail-merge sheet": format_list(setup.merge_columns, 100)} if setup.merge_columns else {}),
        "Blank scores": BLANKS_LABELS[rules.blanks],
        DEMOGRAPHICS_LABEL: format_list(setup.demographics, 100) or "none",
        "Identities": "hidden" if setup.is_blind else "shown",
    }


def _describe_criterion(criterion: Criterion) -> str:
    direction = "lower is better" if criterion.lower_is_better else "higher is better"
    return "; ".join([f"weight {format_significant(criterion.weight)}", direction, *format_constraints(criterion)])


def format_constraints(criterion: Criterion) -> list[str]:
    parts = []
    if criterion.bounds != (-np.inf, np.inf):
        parts.append(criterion.range_description)
    if criterion.required is not None:
        parts.append(format_requirement(criterion))
    if criterion.first_round > 1:
        parts.append(f"first scored in round {criterion.first_round}")
    return parts


def format_requirement(criterion: Criterion) -> str:
    limit = criterion.format_score(np.nan if criterion.required is None else criterion.required)
    if criterion.levels:
        best_level = criterion.levels[0 if criterion.lower_is_better else -1]
        return f"must be {limit}" + ("" if limit == best_level else " or better")
    return f"must be {'at most' if criterion.lower_is_better else 'at least'} {limit}"
