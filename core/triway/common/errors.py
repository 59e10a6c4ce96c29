"""Exceptions whose messages are shown to users."""


class InputError(ValueError):
    """Invalid input that the user can correct. The message names the location, the cause and the remedy."""


class SaveError(InputError):
    """A file could not be written. Any existing file is intact, and another path may work."""


class ProjectPasswordError(InputError):
    """The project is encrypted, and the password is missing or wrong."""


class CorruptProjectError(InputError):
    """The project file is unreadable, but one of its backups is readable."""


class WorkbookPasswordError(InputError):
    """The workbook is encrypted, and the password is missing or wrong."""


class AmbiguousInputError(InputError):
    """The input has several valid interpretations. `option` names the `ReadOptions` field that selects one."""

    def __init__(self, message: str, option: str) -> None:
        super().__init__(message)
        self.option = option


class OutlierScoreError(InputError):
    """A score is within the allowed range but far from all others, so the user must confirm it."""


class DisputedRequirementError(InputError):
    """Whether a candidate fails a requirement depends on their assessors, so the user must rule on it."""


class ScoreOverlapError(InputError):
    """A sheet has different scores for cells that an earlier sheet filled, and may be from another assessor."""
