"""The hidden metadata of the sheets that formats 1 and 2 exported, which held English labels."""

from collections.abc import Mapping

_REVIEW_STAGES = {"first review": "1", "second review": "2", "settling": "3"}


def migrate_sheet_metadata(cells: Mapping[str, str]) -> Mapping[str, str]:
    """Convert the metadata `cells`, by header, to the current keys. Return current ones unchanged."""
    if "Project" not in cells:
        return cells
    # The stage reads "Round 2" or "First review". Format 1 had a review sheet for each batch: "Batch 2, first review".
    batch, _, stage = cells.get("Stage", "").lower().rpartition(", ")
    return {
        "project_token": cells["Project"],
        "recipient": cells.get("For", ""),
        "round_number": stage.removeprefix("round ") if stage.startswith("round ") else "",
        "review_stage": _REVIEW_STAGES.get(stage, ""),
        "batch_number": batch.removeprefix("batch "),
    }
