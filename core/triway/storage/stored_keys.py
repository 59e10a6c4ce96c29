"""The stored name of each table and JSON key. It changes only by a migration, whatever its name is in Python."""

from dataclasses import fields

from pydantic import ConfigDict, with_config

from triway.schema import ColumnSchema, TableSchema
from triway.selection.allocation.losses import Losses
from triway.selection.rules import Reserve, Rules
from triway.selection.scoring.criteria import Criterion
from triway.selection.setup import SelectionSetup
from triway.selection.standing import DecisionChange
from triway.storage import records
from triway.storage.metadata import BatchMetadata, ModelMetadata, TableLayout, ValidationRates
from triway.tables.options import SavedReadOptions
from triway.triage.drift import Drift
from triway.triage.operating import OperatingPoint
from triway.triage.policy import Costs, Policy
from triway.triage.profiles import ColumnProfile
from triway.triage.safeguards import RedFlag, UnitConversion
from triway.triage.setup import TriageSetup
from triway.triage.subgroups import Grouping

SQL_TABLE_NAMES: dict[type, str] = {
    records.ProjectMetadata: "project",
    records.AuditLogEntry: "audit_log",
    records.InputFile: "sources",
    records.ImportRecord: "imports",
    records.ImportedColumn: "columns",
    records.Document: "documents",
    records.SheetPassword: "sheet_passwords",
    records.Claim: "claims",
    records.SelectionSettings: "selection_settings",
    records.Assessor: "assessors",
    records.PanelMember: "panel_members",
    records.Assignment: "assignments",
    records.Conflict: "conflicts",
    records.RandomAssignment: "random_assignments",
    records.AssessorAlias: "assessor_aliases",
    records.DuplicateEntry: "duplicate_entries",
    records.DistinctPeople: "distinct_people",
    records.ManualAssignment: "manual_assignments",
    records.SheetExport: "sheet_exports",
    records.LetterTemplate: "templates",
    records.ScoreRecord: "scores",
    records.Comment: "comments",
    records.StoredRound: "rounds",
    records.Override: "overrides",
    DecisionChange: "decision_changes",
    records.Correction: "corrections",
    records.RequirementRuling: "requirement_rulings",
    records.UpheldRound: "upheld_rounds",
    records.Offer: "offers",
    records.Award: "awards",
    records.Message: "messages",
    records.TriageSettings: "triage_settings",
    records.StoredModel: "models",
    records.SignOff: "sign_offs",
    records.ClearingChange: "clearing_changes",
    records.StoredBatch: "batches",
    records.Review: "reviews",
    records.PredictionView: "prediction_views",
    records.FollowUp: "follow_ups",
    records.TrueOutcomes: "true_outcomes",
}
"""The table of each record type. Its fields are stored by position, in the columns that `schema.sql` names."""


def register_stored_keys(data_class: type, /, **keys: str) -> None:
    """Store each field of `data_class` under its entry in `keys`, and reject any other key on loading."""
    if mismatched := keys.keys() ^ {field.name for field in fields(data_class)}:
        raise TypeError(f"The stored keys of {data_class.__name__} do not match its fields: {sorted(mismatched)}")
    # A named tuple inside inherits the config, but is stored by position.
    config = ConfigDict(alias_generator=lambda name: keys.get(name, name), extra="forbid", ser_json_inf_nan="constants")
    with_config(config)(data_class)


register_stored_keys(
    TableLayout,
    first_row_id="first_person",
    row_count="rows",
    excluded_row_count="rows_left_out",
    sheet="sheet",
    id_column="id_column",
    name_column="name_column",
    column_letters="letters",
    column_types="kinds",
    percent_columns="percent_columns",
    missing_codes="missing",
    saved_options="decisions",
)
register_stored_keys(
    SavedReadOptions,
    separator="separator",
    sheet="sheet",
    header="header",
    rows_under_header="rows_under_header",
    decimal="decimal",
    day_first="day_first",
    encoding="encoding",
    row_names="row_names",
    hidden_columns="hidden_columns",
    names="names",
    mappings="mappings",
)
register_stored_keys(
    SelectionSetup,
    rules="rules",
    schema="schema",
    is_blind="blind",
    has_places="has_places",
    visible_columns="shown",
    guidance="guidance",
    waitlist_size="waitlist",
    title="call",
    merge_columns="merge_columns",
)
register_stored_keys(
    Rules,
    places="places",
    criteria="criteria",
    method="method",
    rounds="rounds",
    capacity="capacity",
    losses="losses",
    thresholds="thresholds",
    combine="combine",
    blanks="blanks",
    accept_from="accept_from",
    waits_for_requirements="waits_for_requirements",
    budget="budget",
    cost="cost",
    stops_funding="stops_funding",
    min_score="min_score",
    reserves="reserves",
    pooled="pooled",
    pools_requirements="pools_requirements",
    ties_equal_marks="ties_equal_marks",
)
register_stored_keys(
    Criterion,
    name="name",
    weight="weight",
    lower_is_better="lower_is_better",
    low="low",
    high="high",
    required="required",
    levels="levels",
    first_round="first_round",
)
register_stored_keys(
    Losses,
    accept_good="accept_good",
    defer_good="defer_good",
    reject_good="reject_good",
    accept_weak="accept_weak",
    defer_weak="defer_weak",
    reject_weak="reject_weak",
)
register_stored_keys(TableSchema, columns="columns")
register_stored_keys(ColumnSchema, name="name", role="role", data_type="type", levels="levels", caveat="caveat")
register_stored_keys(Reserve, column="column", value="value", count="count")
register_stored_keys(
    TriageSetup,
    schema="schema",
    outcome_names="outcome_names",
    must_not_miss="must_not_miss",
    protects_all="protects_all",
    unprotected="unprotected",
    outcome_aliases="merges",
    learned_protected="learned_protected",
    known_on_arrival="known_on_arrival",
    date="date",
    subgroups="subgroups",
    relaxed_subgroups="relaxed_subgroups",
    setting="setting",
    method="method",
    policy="policy",
    check_share="check_share",
    mode="mode",
    red_flags="red_flags",
    conversions="conversions",
    intended_use="intended_use",
)
register_stored_keys(
    Policy,
    review_share="review_share",
    costs="costs",
    max_miss_rate="max_miss_rate",
    confidence="confidence",
    miss_bound="miss_bound",
)
register_stored_keys(Costs, miss="miss", false_alarm="false_alarm", review="review")
register_stored_keys(RedFlag, column="column", comparison="comparison", value="value")
register_stored_keys(UnitConversion, factor="factor", offset="offset")
register_stored_keys(
    ModelMetadata,
    setup="setup",
    layout="layout",
    columns="columns",
    classes="classes",
    class_counts="class_counts",
    reviewed_case_count="confirmed_cases",
    profiles="profiles",
    importance="importance",
    flagged_columns="doubtful_columns",
    comparison="comparison",
    stress_test="stress_test",
    is_exported="handed_over",
    true_outcome_count="true_outcomes",
    groupings="groupings",
    proxies="proxies",
    outcome_gaps="outcome_gaps",
)
register_stored_keys(Grouping, column="column", labels="labels", edges="edges")
register_stored_keys(
    ColumnProfile, edges="edges", categories="words", counts="counts", summary="typical", class_summaries="usual"
)
register_stored_keys(
    ValidationRates,
    case_count="cases",
    miss_rate="missed",
    false_alarm_rate="false_alarms",
    review_rate="load",
    automatic_error_rate="automatic_error",
)
register_stored_keys(
    BatchMetadata,
    policy="policy",
    operating_point="point",
    headers="headers",
    missing_columns="missing",
    drift="drift",
    unseen_columns="unseen_columns",
    shifted_columns="shifted",
    is_accepted="accepted",
    conversions="conversions",
    red_flags="red_flags",
    reused_id_count="reused_ids",
    unknown_outcome_count="unknown_outcomes",
)
register_stored_keys(
    OperatingPoint,
    must_not_miss="must_not_miss",
    uncertainty_threshold="refer_from",
    ruled_out_below="ruled_out_below",
    miss_cost="miss_cost",
    false_alarm_cost="false_alarm_cost",
    review_cost="review_cost",
    note="note",
    subgroup_thresholds="subgroup_thresholds",
)
register_stored_keys(
    Drift, column="column", stability_index="index", is_shifted="shifted", past_summary="past", new_summary="new"
)
