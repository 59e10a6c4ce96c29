"""Changes to a triage setup that concern its outcome, and the metadata of a project with no model yet."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from triway.project.imported_table import ImportedTable
from triway.project.triage.normalization import normalize_features
from triway.schema import ColumnRole
from triway.storage.metadata import ModelMetadata
from triway.tables import normalize_text
from triway.tables.inference import replace_outcome
from triway.triage.profiles import build_profile
from triway.triage.setup import TriageSetup

_NEGATIVE_OUTCOME = re.compile(r"(no|not|non|neg|normal|benign|healthy|well|false|absent|alive|survived).*|n|0")


def select_outcome(setup: TriageSetup, frame: pd.DataFrame, outcome: str) -> TriageSetup:
    """Return `setup` for the column `outcome` of `frame`, with merges and protection reset and leaks left out."""
    if outcome != setup.outcome and outcome in setup.schema.by_name:
        setup = setup.with_role(outcome, ColumnRole.IGNORED)
    schema = replace_outcome(setup.schema, frame, outcome)
    protected = tuple(name for name in setup.learned_protected if not schema.by_name[name].caveat)
    setup = replace(setup, schema=schema, learned_protected=protected)
    return replace(setup, outcome_aliases={}, must_not_miss="", protects_all=False, unprotected=())


def add_merges(setup: TriageSetup, merges: Mapping[str, str]) -> TriageSetup:
    """Return `setup` with each key of `merges`, and any outcome already merged into it, counted as its value."""
    merged = {old: merges.get(new, new) for old, new in setup.outcome_aliases.items()} | dict(merges)
    return replace(
        setup,
        outcome_aliases={old: new for old, new in merged.items() if old != new},
        must_not_miss=merges.get(setup.must_not_miss, setup.must_not_miss),
        unprotected=tuple(name for name in setup.unprotected if name not in merges),
    )


def protect_outcome(setup: TriageSetup, outcome: str | None) -> TriageSetup:
    """Return `setup` with `outcome` as the one that must not be missed. None protects every outcome."""
    return replace(setup, must_not_miss=outcome or "", protects_all=not outcome, unprotected=())


def are_outcomes_coded(outcomes: Sequence[str]) -> bool:
    """Return whether all `outcomes` are integers or single characters, which mean nothing to a reviewer."""
    return all(len(outcome) == 1 or outcome.lstrip("-").isdecimal() for outcome in outcomes)


def sort_by_concern(outcomes: Sequence[str], counts: Mapping[str, int]) -> list[str]:
    """Sort `outcomes` rarest first, with negative ones such as "normal" last. Order does not affect protection."""
    return sorted(
        outcomes, key=lambda outcome: (bool(_NEGATIVE_OUTCOME.fullmatch(normalize_text(outcome))), counts[outcome])
    )


def build_initial_metadata(setup: TriageSetup, table: ImportedTable) -> ModelMetadata:
    """Build the metadata used before any model exists: profiles of the first `table`, with uniform importance."""
    columns = setup.features
    features, single_class = normalize_features(table.frame[columns]), pd.Series(0, table.frame.index)
    return ModelMetadata(
        setup=setup,
        layout=table.layout,
        columns=tuple(columns),
        classes=setup.outcome_names,
        class_counts=(0,) * len(setup.outcome_names),
        reviewed_case_count=0,
        profiles={
            name: build_profile(table.frame[name], features[name], single_class, is_note=name in setup.notes)
            for name in columns
        },
        importance={name: 1 / len(columns) for name in columns},
        flagged_columns=(),
    )
