-- Format 3. records.py says what each column means. A table's first column is its key.

-- These three hold no records, and the checksum does not cover them.
CREATE TABLE checksum (digest TEXT NOT NULL) STRICT;
CREATE TABLE journal (revision INTEGER PRIMARY KEY, table_name TEXT NOT NULL, key INTEGER NOT NULL) STRICT;
CREATE TABLE blobs (sha256 TEXT PRIMARY KEY, content BLOB NOT NULL) STRICT;

CREATE TABLE project (
    key INTEGER PRIMARY KEY CHECK (key = 1),
    project_type TEXT NOT NULL,
    token TEXT NOT NULL,
    is_sample INTEGER NOT NULL,
    active_version INTEGER REFERENCES models,
    view_state TEXT NOT NULL
) STRICT;
CREATE TABLE audit_log (
    entry_id INTEGER PRIMARY KEY,
    timestamp TEXT NOT NULL,
    user TEXT NOT NULL,
    event TEXT NOT NULL,
    details TEXT NOT NULL,
    row_id INTEGER,
    source_id INTEGER REFERENCES sources,
    note TEXT NOT NULL,
    nonce INTEGER NOT NULL
) STRICT;
CREATE TRIGGER forbid_audit_log_update BEFORE UPDATE ON audit_log
    BEGIN SELECT RAISE(ABORT, 'audit_log is append-only'); END;
CREATE TRIGGER forbid_audit_log_delete BEFORE DELETE ON audit_log
    BEGIN SELECT RAISE(ABORT, 'audit_log is append-only'); END;

CREATE TABLE sources (source_id INTEGER PRIMARY KEY, name TEXT NOT NULL, sha256 TEXT NOT NULL) STRICT;
CREATE TABLE imports (
    source_id INTEGER PRIMARY KEY REFERENCES sources,
    layout TEXT NOT NULL,
    rows BLOB NOT NULL,
    unparsed_cells BLOB NOT NULL,
    entry_id INTEGER NOT NULL REFERENCES audit_log
) STRICT;
CREATE TABLE columns (
    key INTEGER PRIMARY KEY,
    source_id INTEGER NOT NULL REFERENCES imports,
    name TEXT NOT NULL,
    cells BLOB NOT NULL
) STRICT;
CREATE TABLE documents (
    document_id INTEGER PRIMARY KEY,
    row_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    byte_count INTEGER NOT NULL,
    sha256 TEXT NOT NULL REFERENCES blobs
) STRICT;
CREATE TABLE sheet_passwords (key INTEGER PRIMARY KEY, recipient TEXT NOT NULL, password TEXT NOT NULL) STRICT;
CREATE TABLE claims (row_id INTEGER PRIMARY KEY, owner TEXT NOT NULL, expires_at TEXT NOT NULL) STRICT;

CREATE TABLE selection_settings (entry_id INTEGER PRIMARY KEY, setup TEXT NOT NULL) STRICT;
CREATE TABLE assessors (assessor_id INTEGER PRIMARY KEY, name TEXT NOT NULL, capacity INTEGER) STRICT;
CREATE TABLE panel_members (assessor_id INTEGER PRIMARY KEY REFERENCES assessors) STRICT;
CREATE TABLE assessor_aliases (
    entry_id INTEGER PRIMARY KEY REFERENCES audit_log,
    assessor_id INTEGER NOT NULL REFERENCES assessors,
    name TEXT NOT NULL
) STRICT;
CREATE TABLE duplicate_entries (candidate_id INTEGER PRIMARY KEY, kept_id INTEGER NOT NULL) STRICT;
CREATE TABLE distinct_people (
    entry_id INTEGER PRIMARY KEY REFERENCES audit_log,
    assessor_ids BLOB NOT NULL,
    candidate_ids BLOB NOT NULL
) STRICT;
CREATE TABLE assignments (
    key INTEGER PRIMARY KEY,
    round_number INTEGER NOT NULL,
    assessor_id INTEGER NOT NULL REFERENCES assessors,
    candidate_ids BLOB NOT NULL,
    sent_ids BLOB NOT NULL
) STRICT;
CREATE TABLE conflicts (
    entry_id INTEGER PRIMARY KEY REFERENCES audit_log,
    assessor_id INTEGER NOT NULL REFERENCES assessors,
    candidate_id INTEGER NOT NULL
) STRICT;
CREATE TABLE random_assignments (
    entry_id INTEGER PRIMARY KEY REFERENCES audit_log,
    round_number INTEGER NOT NULL,
    assessor_ids BLOB NOT NULL
) STRICT;
CREATE TABLE manual_assignments (
    entry_id INTEGER PRIMARY KEY REFERENCES audit_log,
    round_number INTEGER NOT NULL
) STRICT;
CREATE TABLE sheet_exports (entry_id INTEGER PRIMARY KEY REFERENCES audit_log, is_blind INTEGER NOT NULL) STRICT;
CREATE TABLE templates (letter_type INTEGER PRIMARY KEY, document BLOB NOT NULL) STRICT;
CREATE TABLE scores (
    key INTEGER PRIMARY KEY,
    entry_id INTEGER NOT NULL REFERENCES audit_log,
    round_number INTEGER NOT NULL,
    assessor_id INTEGER REFERENCES assessors,
    criterion TEXT NOT NULL,
    candidate_ids BLOB NOT NULL,
    scores BLOB NOT NULL
) STRICT;
CREATE TABLE comments (
    key INTEGER PRIMARY KEY,
    round_number INTEGER NOT NULL,
    assessor_id INTEGER NOT NULL REFERENCES assessors,
    candidate_id INTEGER NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE TABLE rounds (entry_id INTEGER PRIMARY KEY REFERENCES audit_log, state TEXT NOT NULL, round BLOB NOT NULL) STRICT;
CREATE TABLE overrides (
    entry_id INTEGER PRIMARY KEY REFERENCES audit_log,
    round_number INTEGER NOT NULL,
    candidate_id INTEGER NOT NULL,
    decision INTEGER NOT NULL,
    is_tie_break INTEGER NOT NULL
) STRICT;
CREATE TABLE decision_changes (
    entry_id INTEGER PRIMARY KEY REFERENCES audit_log,
    after_round INTEGER NOT NULL,
    candidate_id INTEGER NOT NULL,
    decision INTEGER NOT NULL
) STRICT;
CREATE TABLE corrections (entry_id INTEGER PRIMARY KEY REFERENCES audit_log, round_number INTEGER NOT NULL) STRICT;
CREATE TABLE requirement_rulings (
    entry_id INTEGER PRIMARY KEY REFERENCES audit_log,
    candidate_id INTEGER NOT NULL,
    criterion TEXT NOT NULL,
    mark REAL NOT NULL,
    is_met INTEGER NOT NULL
) STRICT;
CREATE TABLE upheld_rounds (entry_id INTEGER PRIMARY KEY REFERENCES audit_log, round_number INTEGER NOT NULL) STRICT;
CREATE TABLE offers (candidate_id INTEGER PRIMARY KEY, status TEXT NOT NULL) STRICT;
CREATE TABLE awards (
    entry_id INTEGER PRIMARY KEY REFERENCES audit_log,
    candidate_id INTEGER NOT NULL,
    amount REAL NOT NULL,
    conditions TEXT NOT NULL
) STRICT;
CREATE TABLE messages (
    key INTEGER PRIMARY KEY,
    entry_id INTEGER NOT NULL REFERENCES audit_log,
    candidate_id INTEGER,
    assessor_id INTEGER REFERENCES assessors,
    message_type TEXT NOT NULL,
    summary TEXT NOT NULL
) STRICT;

CREATE TABLE triage_settings (entry_id INTEGER PRIMARY KEY, setup TEXT NOT NULL) STRICT;
CREATE TABLE models (
    version INTEGER PRIMARY KEY,
    entry_id INTEGER NOT NULL REFERENCES audit_log,
    metadata TEXT NOT NULL,
    predictor BLOB NOT NULL,
    validation BLOB NOT NULL,
    training BLOB NOT NULL
) STRICT;
CREATE TABLE sign_offs (
    entry_id INTEGER PRIMARY KEY REFERENCES audit_log,
    version INTEGER NOT NULL REFERENCES models,
    signed_by TEXT
) STRICT;
CREATE TABLE clearing_changes (entry_id INTEGER PRIMARY KEY REFERENCES audit_log, is_stopped INTEGER NOT NULL) STRICT;
CREATE TABLE batches (
    source_id INTEGER PRIMARY KEY REFERENCES imports,
    entry_id INTEGER NOT NULL REFERENCES audit_log,
    version INTEGER REFERENCES models,
    metadata TEXT NOT NULL,
    results BLOB NOT NULL,
    is_excluded INTEGER NOT NULL
) STRICT;
CREATE TABLE reviews (
    entry_id INTEGER PRIMARY KEY REFERENCES audit_log,
    row_id INTEGER NOT NULL,
    stage INTEGER NOT NULL,
    outcome TEXT,
    is_parked INTEGER NOT NULL,
    has_seen_prediction INTEGER NOT NULL,
    reviewer TEXT NOT NULL,
    undone_entry_id INTEGER REFERENCES reviews,
    note TEXT NOT NULL,
    author TEXT NOT NULL
) STRICT;
CREATE TABLE prediction_views (
    entry_id INTEGER PRIMARY KEY REFERENCES audit_log,
    row_id INTEGER NOT NULL,
    reviewer TEXT NOT NULL
) STRICT;
CREATE TABLE follow_ups (row_id INTEGER PRIMARY KEY, entry_id INTEGER NOT NULL REFERENCES audit_log) STRICT;
CREATE TABLE true_outcomes (
    entry_id INTEGER PRIMARY KEY REFERENCES audit_log,
    row_ids BLOB NOT NULL,
    outcomes TEXT NOT NULL
) STRICT;
