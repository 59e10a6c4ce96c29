"""The window's questions about who is who."""

from pathlib import Path

import pandas as pd

from triway.selection import Decision

CASES_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "cases"


def test_a_duplicate_is_resolved_before_the_round_is_confirmed(user):
    user.click("Open a list", CASES_DIRECTORY / "same-person-two-ids.csv")
    user.click("Continue")
    user.select_criteria("Written test", "Interview", places=2)
    user.fill_field("Rounds", 1)
    user.click("Go to round 1")
    user.click("Confirm round 1")
    assert "Are they one person?" in user.get_text()
    user.click("One person")
    assert "Provisionally accepted" in user.get_text()
    user.click("Keep this entry")
    assert "The entries differ" in user.get_text()
    user.select_option("Entry to keep", "A01")
    user.click("Keep this entry")
    user.click("Confirm round 1")
    accepted_ids = user.state.get_candidates_by_decision(Decision.ACCEPTED)
    assert user.state.get_labels(accepted_ids).tolist() == ["A01", "A02"]


def test_a_sheet_is_imported_once_its_assessor_is_identified(user, tmp_path):
    rows = [(101 + index, marker, len(marker) - index) for index in range(6) for marker in ("José Ruiz", "Bo Chan")][1:]
    pd.DataFrame(rows, columns=["Submission no", "Marker", "Score"]).to_csv(tmp_path / "list.csv", index=False)
    (tmp_path / "late.csv").write_text("Submission no,Marker,Score\n101,Jose Ruiz,8\n")
    user.click("Open a list", tmp_path / "list.csv")
    user.click("Continue")
    assert user.state.candidate_count == 6
    user.select_criteria("Score", places=2)
    user.go_to_step("Scores")
    user.click("Bring in score sheets", tmp_path / "late.csv")
    user.click("One person")
    assert user.state.scores.get_reviews(1)["assessor"].value_counts().to_dict() == {"José Ruiz": 6, "Bo Chan": 6}
