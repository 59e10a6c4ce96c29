"""The interface through which a step accesses the project and the shell."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Concatenate, NamedTuple, Protocol

from PySide6.QtCore import QCoreApplication
from PySide6.QtWidgets import QWidget

from triway.common.errors import SaveError, WorkbookPasswordError
from triway.common.progress import Progress
from triway.project.project import Project
from triway.project.state import Snapshot
from triway.tables import ReadOptions, Source, Table, open_source
from triway_desktop.tasks import ACTION_POOL, ErrorHandler
from triway_desktop.widgets.banner import Banner
from triway_desktop.widgets.dialogs import Form
from triway_desktop.widgets.passwords import ask_password
from triway_desktop.widgets.runner import ActionRunner

type Action[S: Snapshot, T] = Callable[[Project[S]], T]
type LongAction[S: Snapshot, T] = Callable[[Project[S], Progress], T]

translate = QCoreApplication.translate


def bind_arguments[P, T, **A](
    action: Callable[Concatenate[P, A], T], *args: A.args, **kwargs: A.kwargs
) -> Callable[[P], T]:
    """Bind all parameters of `action` but the first. Arguments are evaluated now, so the worker reads no widget."""
    return lambda project: action(project, *args, **kwargs)


class StepKey(StrEnum):
    """Identifies a step. The values are stored in the project, so that it reopens at the same step."""

    CRITERIA = "criteria"
    ASSESSORS = "assessors"
    SCORES = "scores"
    ROUNDS = "rounds"
    RESULTS = "results"
    FAIRNESS = "fairness"
    PAST_CASES = "past"
    VALIDATION = "validation"
    BATCHES = "batches"
    REVIEW = "review"
    FOLLOW_UP = "follow-up"
    MONITORING = "monitoring"
    VERSIONS = "versions"
    HISTORY = "history"

    @property
    def label(self) -> str:
        return {
            StepKey.CRITERIA: translate("Steps", "Criteria"),
            StepKey.ASSESSORS: translate("Steps", "Assessors"),
            StepKey.SCORES: translate("Steps", "Scores"),
            StepKey.ROUNDS: translate("Steps", "Rounds"),
            StepKey.RESULTS: translate("Steps", "Results"),
            StepKey.FAIRNESS: translate("Steps", "Fairness"),
            StepKey.PAST_CASES: translate("Steps", "Past cases"),
            StepKey.VALIDATION: translate("Steps", "Validation"),
            StepKey.BATCHES: translate("Steps", "New cases"),
            StepKey.REVIEW: translate("Steps", "Review"),
            StepKey.FOLLOW_UP: translate("Steps", "Follow-up"),
            StepKey.MONITORING: translate("Steps", "Monitoring"),
            StepKey.VERSIONS: translate("Steps", "Versions"),
            StepKey.HISTORY: translate("Steps", "History"),
        }[self]


class Navigator(Protocol):
    def __call__(self, key: StepKey, *, row_id: int | None = None, warning: str = "") -> None: ...


class PreviewResult(NamedTuple):
    """A table that the user accepted in the preview, which stays open until `close` is called."""

    options: ReadOptions
    table: Table
    id_column: str | None
    banner: Banner
    show_columns: Callable[[], object]
    close: Callable[[], object]


class PreviewRequest(NamedTuple):
    """The parameters of a preview. With `propose_id`, it also asks for the ID column."""

    source: Source
    options: ReadOptions
    read_table: Callable[[ReadOptions, Progress], Table]
    on_accept: Callable[[PreviewResult], object]
    propose_id: Callable[[Table], str | None] | None = None


@dataclass
class Context[S: Snapshot]:
    """A step's services. Steps read `state`; only actions receive the project, and they all run on one thread."""

    _project: Project[S]
    _runner: ActionRunner
    _: KW_ONLY
    go_to_step: Navigator
    show_error: ErrorHandler
    show_preview: Callable[[PreviewRequest], object]
    export_report: Callable[[], object]
    ask_name: Callable[[], object]

    def __post_init__(self) -> None:
        self.path: Path = self._project.path
        self.read_only_reason: str = self._project.read_only_reason
        self._sync_from_project()
        self.view_state = dict(self.state.metadata.view_state)

    def _sync_from_project(self) -> None:
        self.state: S = self._project.state
        self.user: str = self._project.user
        self.is_protected = bool(self._project.password)
        self.lacks_backup: bool = self._project.has_backup_failed

    def run_blocking[T](self, action: Action[S, T]) -> T:
        """Run a short `action` and wait for its result, so that keystrokes typed meanwhile are not lost."""
        try:
            return ACTION_POOL.submit(action, self._project).result()
        finally:
            self._sync_from_project()

    def run_action[T](
        self,
        text: str,
        action: LongAction[S, T],
        on_success: Callable[[T], object],
        on_error: ErrorHandler | None = None,
        form: Form | None = None,
    ) -> None:
        """Run `action` in the background, labelled `text`. `form` shows any error, and closes on success."""
        on_error = on_error or (form.show_error if form else self.show_error)
        self._runner.enqueue(text, partial(action, self._project), on_success, on_error, form, self._sync_from_project)

    def run_query[T](
        self,
        text: str,
        work: Callable[[S, Progress], T],
        on_success: Callable[[T], object],
        on_error: ErrorHandler | None = None,
        form: Form | None = None,
    ) -> None:
        """Like `run_action`, for read-only `work`. It receives the state that results from all earlier actions."""
        self.run_action(text, lambda project, progress: work(project.state, progress), on_success, on_error, form)

    def preview_file(self, path: Path, create_request: Callable[[Source], PreviewRequest]) -> None:
        """Open the table file at `path` in the background, and show the preview that `create_request` describes."""
        text, on_opened = translate("Steps", "Reading…"), lambda source: self.show_preview(create_request(source))
        self.run_query(text, lambda _, progress: open_source(path, progress), on_opened)

    def open_sources(self, parent: QWidget, paths: list[Path], on_success: Callable[[list[Source]], object]) -> None:
        """Open the returned sheets at `paths`, prompting for the password of each that has its own."""

        def unlock_next(sources: list[Source]) -> None:
            def try_password(password: str) -> list[Source]:
                locked[0].unlock(password)
                for source in locked[1:]:
                    with suppress(WorkbookPasswordError):
                        source.unlock(password)
                return sources

            if locked := [source for source in sources if source.is_locked]:
                ask_password(parent, self._runner, locked[0].name, "", try_password, unlock_next)
            else:
                on_success(sources)

        def open_all(project: Project[S], progress: Progress) -> list[Source]:
            return [project.open_source(path, progress) for path in paths]

        self.run_action(translate("Steps", "Reading…"), open_all, unlock_next)

    def save_view_state(self, **changes: str | int) -> None:
        """Merge `changes` into `view_state` and store it, so that the project reopens at the same view."""
        self.view_state = view = self.view_state | changes
        with suppress(SaveError):  # Navigation must still work when the disk is full.
            self.run_blocking(lambda project: project.save_view_state(view))

    def close(self) -> None:
        ACTION_POOL.submit(self._project.close).result()
        del self._project, self.state  # Reference cycles keep the pages alive until the next garbage collection.
