"""The base classes for the pages of an open project, and for their commands."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QPushButton, QWidget

from triway.common.errors import InputError
from triway.project.project import Project
from triway.project.state import Snapshot
from triway_desktop.steps.context import Action, Context, LongAction, StepKey, bind_arguments
from triway_desktop.steps.exports import Exporter
from triway_desktop.widgets.banner import Banner
from triway_desktop.widgets.controls import make_button, make_field, make_label
from triway_desktop.widgets.dialogs import Form
from triway_desktop.widgets.empty_state import EmptyState
from triway_desktop.widgets.layouts import LayoutItem, make_column, make_panel, make_row
from triway_desktop.widgets.tab_order import update_tab_order

type ActionFactory[S: Snapshot] = Callable[[], Action[S, object]]
"""Reads a dialog's fields and returns the action to run in the background."""


class Step[S: Snapshot](QWidget):
    key: ClassVar[StepKey]
    has_report_button: ClassVar[bool] = False
    """Whether the step's primary button exports the report, in which case the sidebar hides its own."""
    loaded = Signal()
    """Emitted when the step's data has loaded."""

    def __init__(self, context: Context[S], loader: Callable[[S], Any] = lambda state: None) -> None:
        super().__init__()
        self.context: Context[S] = context
        self._loader, self.banner = loader, Banner()
        self.title_label, self.help_label = make_label(self.key.label, "title"), make_label(role="muted")
        self.exporter: Exporter[S] = Exporter(self, context, self.banner, self.refresh)

    @property
    def state(self) -> S:
        return self.context.state

    def set_help(self, text: str) -> None:
        self.help_label.setText(text)

    def make_sample_button(self, text: str, get_paths: Callable[[S], list[Path]]) -> QPushButton:
        """Create a button that imports the sample files which `get_paths` returns for the current state."""
        return make_button(text, lambda: self.import_files(get_paths(self.state)))

    def build_layout(
        self, *body: LayoutItem, toolbar: tuple[LayoutItem, ...] = (), footer: tuple[LayoutItem, ...] = ()
    ) -> None:
        header = make_column(make_row((self.title_label, 1), *toolbar), self.help_label, spacing=2)
        self._body, self._footer = make_panel(make_column(*body)), make_panel(make_row(*footer))
        self._empty_state = EmptyState()
        items = header, (self._body, 1), (self._empty_state, 1), self.banner, self._footer
        self.setLayout(make_column(*items, margin=16))

    def show_empty_state(self, heading: str, text: str, step: StepKey) -> None:
        """Replace the content with a message and a button that opens `step`. Call this from `render_data`."""
        button_text = self.tr("Go to {}").format(step.label)
        self._empty_state.set_content(heading, text, button_text, partial(self.context.go_to_step, step))
        self._set_empty(True)

    def _set_empty(self, is_empty: bool) -> None:
        self._body.setHidden(is_empty)
        self._footer.setHidden(is_empty)
        self._empty_state.setVisible(is_empty)

    def create_loader(self) -> Callable[[S], Any]:
        """Return a pure function of the state. It runs on a worker thread, and its result goes to `render_data`.

        The default is the constructor's `loader`. Override this if the data also depends on the step's controls.
        """
        return self._loader

    def render_data(self, data: Any) -> None:
        raise NotImplementedError

    def show_row(self, row_id: int) -> None:
        """Show the candidate or case with `row_id`, after navigation from another step."""

    def commit_pending_edits(self) -> None:
        """Save any text that has been typed but not yet stored."""

    def import_files(self, paths: list[Path]) -> bool:
        """Handle the spreadsheets at `paths`, dropped on this step. Return whether the step accepts them."""
        return False

    def refresh(self, on_done: Callable[[], object] | None = None) -> None:
        def on_loaded(data: object) -> None:
            self.loaded.emit()
            self._set_empty(False)
            self.render_data(data)
            update_tab_order(self)
            if on_done:
                on_done()

        loader = self.create_loader()
        self.banner.hide()
        self.context.run_query(self.tr("Loading…"), lambda state, _: loader(state), on_loaded)

    def run_action(self, text: str, action: LongAction[S, object], on_done: Callable[[], object] | None = None) -> None:
        """Run `action` in the background, then call `on_done`, which defaults to `refresh`."""
        self.context.run_action(text, action, lambda _: (on_done or self.refresh)())

    def try_action(self, action: Action[S, object]) -> bool:
        """Run a short `action` synchronously, show any `InputError`, and return whether it succeeded."""
        self.banner.hide()
        try:
            self.context.run_blocking(action)
        except InputError as error:
            self.context.show_error(error)
            return False
        return True

    def open_form(
        self, title: str, text: str, fields: Mapping[str, QWidget], ok_text: str, prepare: ActionFactory[S]
    ) -> Form:
        """Open a dialog with `fields`. On submit, run the action that `prepare` returns and refresh the step."""

        def on_submit(form: Form) -> None:
            action = prepare()
            self.context.run_action(title, lambda project, _: action(project), lambda _: self.refresh(), form=form)

        return Form(self, title, text, fields, ok_text, on_submit)

    def ask_reason(self, title: str, text: str, ok_text: str, action: Callable[[Project[S], str], object]) -> None:
        reason = make_field()
        self.open_form(title, text, {self.tr("Reason"): reason}, ok_text, lambda: bind_arguments(action, reason.text()))

    def confirm_erasure(self, title: str, text: str, fields: Mapping[str, QWidget], prepare: ActionFactory[S]) -> None:
        warning = self.tr(
            "This can't be undone, and reaches the backups too. It does not change earlier exports or copies."
        )
        form = self.open_form(title, f"{text} {warning}", fields, self.tr("Erase for good"), prepare)
        form.cancel_button.setDefault(True)  # An extra Enter keystroke must not confirm the erasure.

    def show_import_result(self, text: str, remarks: Iterable[str]) -> None:
        """Refresh the step and show `text`, as a warning if there are `remarks` about data that was not imported."""
        messages = [text, *dict.fromkeys(remarks)]
        show_message = self.banner.show_warning if len(messages) > 1 else self.banner.show_info
        self.refresh(partial(show_message, " ".join(messages)))


class StepCommands[S: Snapshot](QObject):
    """The base class for a group of commands that open dialogs over `step`."""

    def __init__(self, step: Step[S]) -> None:
        super().__init__(step)
        self._step = step
