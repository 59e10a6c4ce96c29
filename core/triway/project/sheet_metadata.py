"""The hidden worksheet that identifies a returned score sheet or review sheet."""

from dataclasses import dataclass

from triway.common.errors import InputError
from triway.storage.migrations.sheet_of_format_2 import migrate_sheet_metadata
from triway.storage.records import ReviewStage
from triway.tables import ReadOptions, Source

METADATA_SHEET = "Triway"
FORM_SHEET = "Fill in"


@dataclass(frozen=True)
class SheetMetadata:
    """A score sheet has a `round_number`, and a review sheet a `review_stage`."""

    project_token: str
    recipient: str
    round_number: int | None = None
    review_stage: ReviewStage | None = None
    batch_number: int | None = None
    """Set if every row is from this batch, so that the sheet has no batch column."""

    def to_cells(self) -> dict[str, str]:
        """Return the text of the worksheet's one row, by header."""
        numbers = {
            "round_number": self.round_number,
            "review_stage": self.review_stage,
            "batch_number": self.batch_number,
        }
        texts = {"project_token": self.project_token, "recipient": self.recipient}
        return texts | {key: str(number or "") for key, number in numbers.items()}


def read_sheet_metadata(source: Source, project_token: str) -> SheetMetadata | None:
    """Read the metadata of `source`, and raise `InputError` unless it matches `project_token`.

    Return None if there is none: Triway did not write the file, or it was saved as CSV.
    """
    if METADATA_SHEET not in source.sheets:
        return None
    table = source.read(ReadOptions(METADATA_SHEET, header_row=1))
    cells = migrate_sheet_metadata({column.name: table.get_raw_text(column.name).iloc[0] for column in table.columns})
    if cells.get("project_token") != project_token:
        raise InputError(f'"{source.name}" was made for another project, so it was not applied.')
    round_number, stage, batch_number = (
        int(text) if (text := cells.get(key, "")).isdecimal() else None
        for key in ("round_number", "review_stage", "batch_number")
    )
    review_stage = next((option for option in ReviewStage if option == stage), None)
    return SheetMetadata(project_token, cells.get("recipient", ""), round_number, review_stage, batch_number)
