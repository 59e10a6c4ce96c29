"""Free-text columns, from training to the reviewer's card."""

import shutil

import numpy as np
import pytest
from tests.core.classifier.synthetic_data import make_notes
from tests.tables import create_triage_project, make_patients, run_batch

from triway.common.errors import InputError
from triway.project.opening import open_project
from triway.project.triage.models import handover
from triway.project.triage.reviews import reviewing
from triway.triage.predictor.notes import hash_terms
from triway.views.triage.evidence import CaseLookup, build_case_card


def make_referrals(row_count, seed):
    frame = make_patients(row_count, seed)
    is_ill = (frame["Outcome"] == "Ill").to_numpy()
    surnames = np.where(is_ill, "okafor", "lindqvist")
    return frame.assign(
        Name=[f"{chr(65 + row % 26)}{chr(97 + row // 26)} {name.title()}" for row, name in enumerate(surnames)],
        Email=[f"p{seed}.{row}@example.org" for row in range(row_count)],
        Letter=[
            f"{note}, say <i>{name}</i> & Baker"
            for name, note in zip(surnames, make_notes(is_ill, seed=seed), strict=True)
        ],
    ).drop(columns="Marker")


@pytest.fixture(scope="module")
def notes_path(tmp_path_factory):
    frame, path = make_referrals(240, 0), tmp_path_factory.mktemp("notes") / "notes.triway"
    frame.loc[:9, "Letter"] += ", seen by szymanski"
    create_triage_project(path, frame, must_not_miss="Ill").close()
    return path


def test_a_note_is_learned_without_its_names_and_highlighted_on_the_card(notes_path, path):
    with open_project(shutil.copy(notes_path, path)) as project:
        run_batch(project, make_referrals(100, 1).drop(columns="Outcome"))
        state = project.state
        version, [batch] = state.required_version, state.all_batches
        assert {"Letter", "Email", "Name"} & set(version.columns) == {"Letter"}
        [vocabulary] = version.model.features.vocabularies
        terms = ["jaundiced", "okafor", "lindqvist", "baker"]
        assert np.array(terms)[np.isin(hash_terms(terms), vocabulary.hashes)].tolist() == ["jaundiced"]
        assert "okafor" not in repr(version.metadata).lower()
        assert batch.metadata.shifted_columns == ()
        assert batch.metadata.unseen_columns == ()

        row_id = next(
            queued_id for queued_id in reviewing.get_queue(state) if "jaundiced" in batch.frame["Letter"][queued_id]
        )
        card = build_case_card(state, row_id, CaseLookup(state))
        assert "jaundiced</u></b>" in card.notes_html
        assert "&lt;/i&gt; &amp; Baker" in card.notes_html
        assert "jaundiced" in card.word_evidence
        assert "Letter" not in card.values["Column"].tolist()


def test_an_exported_model_has_only_the_approved_terms(notes_path, path, tmp_path):
    with open_project(shutil.copy(notes_path, path)) as project:
        listed = handover.list_note_terms(project.state)
        assert "szymanski" in listed
        with pytest.raises(InputError, match="left out or erased"):
            handover.export_model(project, tmp_path / "model.triway")
        handover.export_model(project, tmp_path / "model.triway", handover.exclude_terms(listed, ["szymanski"]))
    with open_project(tmp_path / "model.triway") as exported:
        [vocabulary] = exported.state.required_version.model.features.vocabularies
    assert set(vocabulary.hashes) == set(hash_terms(term for term in listed if "szyma" not in term))
