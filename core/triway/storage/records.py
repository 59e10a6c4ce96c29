"""The records of a project: one class per table of `schema.sql`, with its fields in column order.

Row IDs are assigned in import order. Only `ImportRecord.rows` links a row ID to an identity.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple, get_args

import pandas as pd

from triway.common.arrays import ArrayMap, FloatArray, IndexArray
from triway.schema import ProjectType
from triway.selection import Decision, Round
from triway.selection.setup import SelectionSetup
from triway.selection.standing import DecisionChange
from triway.storage.events import Event
from triway.storage.metadata import BatchMetadata, ModelMetadata, TableLayout
from triway.triage.setup import TriageSetup


class ProjectMetadata(NamedTuple):
    key: int
    project_type: ProjectType
    token: str
    """A random ID that distinguishes this project's sheets from other projects'."""
    is_sample: bool = False
    active_version: int | None = None
    """The number of the model version in use."""
    view_state: dict[str, str | int] = {}  # noqa: RUF012 (never mutated)
    """The screen that the window restores on opening."""


class AuditLogEntry(NamedTuple):
    entry_id: int
    timestamp: str
    user: str
    event: Event
    details: dict[str, Any]
    """Never contains the identity of a candidate or a case."""
    row_id: int | None
    source_id: int | None
    note: str
    nonce: int
    """Random, so that comparing two copies of a project shows where they diverged."""


class InputFile(NamedTuple):
    source_id: int
    name: str
    sha256: str


class ImportRecord(NamedTuple):
    source_id: int
    layout: TableLayout
    rows: pd.DataFrame
    """The `external_id`, `name`, spreadsheet `row_number`, `erased` flag and `blind_code` of each row."""
    unparsed_cells: pd.DataFrame
    """The `row_id`, `column`, `address` and `text` of each cell that could not be parsed."""
    entry_id: int


class ImportedColumn(NamedTuple):
    key: int
    source_id: int
    name: str
    cells: pd.Series


class Document(NamedTuple):
    """A file attached to `row_id`. Its content is stored apart under `sha256`, and is read only on demand."""

    document_id: int
    row_id: int
    name: str
    byte_count: int
    sha256: str


class SheetPassword(NamedTuple):
    """The generated password of `recipient`'s sheets, which must open even after the project's password changes."""

    key: int
    recipient: str
    password: str


class Claim(NamedTuple):
    """Reserves `row_id` for the user `owner` until `expires_at`, in ISO 8601 UTC."""

    row_id: int
    owner: str
    expires_at: str


class SelectionSettings(NamedTuple):
    entry_id: int
    """The audit log entry from which `setup` applies."""
    setup: SelectionSetup


class Assessor(NamedTuple):
    assessor_id: int
    name: str
    capacity: int | None = None
    """The maximum number of reviews per round, or None for no limit. 0 means that the assessor dropped out."""


class PanelMember(NamedTuple):
    """An assessor who was added explicitly, rather than only named in an imported sheet."""

    assessor_id: int


class Assignment(NamedTuple):
    key: int
    round_number: int
    assessor_id: int
    candidate_ids: IndexArray
    sent_ids: IndexArray
    """The subset of `candidate_ids` that was on an exported score sheet."""


class Conflict(NamedTuple):
    entry_id: int
    assessor_id: int
    candidate_id: int


class RandomAssignment(NamedTuple):
    """From `entry_id` on, each of `assessor_ids` has a random sample of the round, so their scores are comparable."""

    entry_id: int
    round_number: int
    assessor_ids: IndexArray


class AssessorAlias(NamedTuple):
    """The user said that `name` is another spelling of the assessor's name."""

    entry_id: int
    assessor_id: int
    name: str


class DuplicateEntry(NamedTuple):
    """The user said that `candidate_id` is the same person as `kept_id`."""

    candidate_id: int
    kept_id: int


class DistinctPeople(NamedTuple):
    """The user said that these assessors and candidates, who look like one person, are to be kept apart."""

    entry_id: int
    assessor_ids: IndexArray
    candidate_ids: IndexArray


class ManualAssignment(NamedTuple):
    """One review that was assigned or unassigned by hand."""

    entry_id: int
    round_number: int


class SheetExport(NamedTuple):
    """An export of score sheets."""

    entry_id: int
    is_blind: bool


class LetterType(IntEnum):
    ACCEPTED = 1
    WAITLISTED = 2
    REJECTED = 3
    UNDECIDED = 4
    WITHDRAWN = 5

    @property
    def label(self) -> str:
        return self.name.capitalize()


class LetterTemplate(NamedTuple):
    letter_type: LetterType
    document: bytes


class ScoreRecord(NamedTuple):
    key: int
    entry_id: int
    round_number: int
    assessor_id: int | None
    """None for the organizer."""
    criterion: str
    candidate_ids: IndexArray
    scores: FloatArray


class Comment(NamedTuple):
    key: int
    round_number: int
    assessor_id: int
    candidate_id: int
    text: str


class RoundState(StrEnum):
    PROPOSED = "proposed"
    CONFIRMED = "confirmed"
    REOPENED = "reopened"


class StoredRound(NamedTuple):
    entry_id: int
    state: RoundState
    round: Round

    @property
    def is_confirmed(self) -> bool:
        return self.state is RoundState.CONFIRMED


class Override(NamedTuple):
    entry_id: int
    round_number: int
    candidate_id: int
    decision: Decision
    is_tie_break: bool


class Correction(NamedTuple):
    """A correction to a score of round `round_number`. The score itself is a `ScoreRecord` with this `entry_id`."""

    entry_id: int
    round_number: int


class RequirementRuling(NamedTuple):
    """Whether `candidate_id` meets a disputed requirement. It applies while their unadjusted score is `mark`."""

    entry_id: int
    candidate_id: int
    criterion: str
    mark: float
    is_met: bool


class UpheldRound(NamedTuple):
    """Round `round_number` keeps its decisions, although the corrections before `entry_id` would change them."""

    entry_id: int
    round_number: int


class OfferStatus(StrEnum):
    MADE = "made"
    ACCEPTED = "accepted"
    DECLINED = "declined"


class Offer(NamedTuple):
    candidate_id: int
    status: OfferStatus


class Award(NamedTuple):
    """The `amount` granted in place of the amount requested. A later record for a candidate supersedes an earlier."""

    entry_id: int
    candidate_id: int
    amount: float
    conditions: str


class Message(NamedTuple):
    """A letter or an e-mail draft that was written for a candidate or, if `candidate_id` is None, for an assessor."""

    key: int
    entry_id: int
    candidate_id: int | None
    assessor_id: int | None
    message_type: str
    summary: str
    """What the recipient was told. If the current facts give another summary, a new message is due."""


class TriageSettings(NamedTuple):
    entry_id: int
    setup: TriageSetup


class StoredModel(NamedTuple):
    version: int
    entry_id: int
    metadata: ModelMetadata
    predictor: ArrayMap
    validation: ArrayMap
    training: ArrayMap
    """The training rows: their IDs (`people`), their classes (`truth`), and the indices of `suspects` among them."""


class SignOff(NamedTuple):
    entry_id: int
    version: int
    signed_by: str | None
    """None if the version was activated with no name recorded."""


class ClearingChange(NamedTuple):
    """Automatic clearing was stopped or resumed. A later `SignOff` also ends a stop."""

    entry_id: int
    is_stopped: bool


class StoredBatch(NamedTuple):
    source_id: int
    entry_id: int
    version: int | None
    """None if no model had been trained when the batch was run."""
    metadata: BatchMetadata
    results: ArrayMap
    is_excluded: bool


class ReviewStage(IntEnum):
    FIRST = 1
    SECOND = 2
    """A blind second opinion."""
    ADJUDICATION = 3
    """The final decision when reviews disagree."""
    EXTRA = 4
    """An opinion from a sheet that came back after its stage was decided. It has no queue."""

    @property
    def label(self) -> str:
        return ("First review", "Second review", "Settling", "Further opinion")[self - 1]


class Review(NamedTuple):
    entry_id: int
    row_id: int
    stage: ReviewStage
    outcome: str | None
    is_parked: bool
    has_seen_prediction: bool
    reviewer: str
    undone_entry_id: int | None = None
    note: str = ""
    author: str = ""
    """Who took this step, and may undo it. For a changed note, it may be someone other than `reviewer`."""


class PredictionView(NamedTuple):
    """`reviewer` was shown the model's prediction for `row_id`."""

    entry_id: int
    row_id: int
    reviewer: str


class FollowUp(NamedTuple):
    """The latest time that someone acted on the missed or flagged case `row_id`."""

    row_id: int
    entry_id: int


class TrueOutcomes(NamedTuple):
    """Observed outcomes. A later record for the same case supersedes an earlier one."""

    entry_id: int
    row_ids: IndexArray
    outcomes: list[str]


type Record = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Records:
    """An immutable set of tables. Each maps a key to its record: in key order as loaded, then as added."""

    project: Mapping[int, ProjectMetadata] = frozendict()
    audit_log: Mapping[int, AuditLogEntry] = frozendict()
    sources: Mapping[int, InputFile] = frozendict()
    imports: Mapping[int, ImportRecord] = frozendict()
    columns: Mapping[int, ImportedColumn] = frozendict()
    documents: Mapping[int, Document] = frozendict()
    sheet_passwords: Mapping[int, SheetPassword] = frozendict()
    claims: Mapping[int, Claim] = frozendict()
    selection_settings: Mapping[int, SelectionSettings] = frozendict()
    assessors: Mapping[int, Assessor] = frozendict()
    panel_members: Mapping[int, PanelMember] = frozendict()
    assignments: Mapping[int, Assignment] = frozendict()
    conflicts: Mapping[int, Conflict] = frozendict()
    random_assignments: Mapping[int, RandomAssignment] = frozendict()
    assessor_aliases: Mapping[int, AssessorAlias] = frozendict()
    duplicate_entries: Mapping[int, DuplicateEntry] = frozendict()
    distinct_people: Mapping[int, DistinctPeople] = frozendict()
    manual_assignments: Mapping[int, ManualAssignment] = frozendict()
    sheet_exports: Mapping[int, SheetExport] = frozendict()
    templates: Mapping[int, LetterTemplate] = frozendict()
    scores: Mapping[int, ScoreRecord] = frozendict()
    comments: Mapping[int, Comment] = frozendict()
    rounds: Mapping[int, StoredRound] = frozendict()
    overrides: Mapping[int, Override] = frozendict()
    changes: Mapping[int, DecisionChange] = frozendict()
    corrections: Mapping[int, Correction] = frozendict()
    requirement_rulings: Mapping[int, RequirementRuling] = frozendict()
    upheld_rounds: Mapping[int, UpheldRound] = frozendict()
    offers: Mapping[int, Offer] = frozendict()
    awards: Mapping[int, Award] = frozendict()
    messages: Mapping[int, Message] = frozendict()
    triage_settings: Mapping[int, TriageSettings] = frozendict()
    models: Mapping[int, StoredModel] = frozendict()
    sign_offs: Mapping[int, SignOff] = frozendict()
    clearing_changes: Mapping[int, ClearingChange] = frozendict()
    batches: Mapping[int, StoredBatch] = frozendict()
    reviews: Mapping[int, Review] = frozendict()
    prediction_views: Mapping[int, PredictionView] = frozendict()
    follow_ups: Mapping[int, FollowUp] = frozendict()
    true_outcomes: Mapping[int, TrueOutcomes] = frozendict()

    @property
    def blob_digests(self) -> set[str]:
        return {document.sha256 for document in self.documents.values()}

    def with_edits(self, edits: Mapping[type, Mapping[int, Record | None]]) -> Records:
        """Return a copy with `edits` applied. They are keyed by record type, then by key, and None deletes a record."""
        tables = vars(self).copy()
        for name, record_type in TABLES.items():
            if table_edits := edits.get(record_type):
                merged = {**tables[name], **table_edits}
                for key in (key for key, record in table_edits.items() if record is None):
                    del merged[key]
                tables[name] = frozendict(merged)
        return Records(**tables)


TABLES: Mapping[str, type] = frozendict({name: get_args(kind)[1] for name, kind in Records.__annotations__.items()})
"""The record type of each attribute of `Records`."""


def get_last_key(table: Mapping[int, Record]) -> int:
    """Return the highest key of `table`, or 0 if it is empty."""
    return max(table, default=0)


def get_next_key(table: Mapping[int, Record]) -> int:
    return get_last_key(table) + 1
