"""The step that shows, overrides and confirms the proposed round, and shows earlier rounds."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pandas as pd

from triway.charts import selection as charts
from triway.common.errors import InputError, OutlierScoreError
from triway.project.selection.rounds import workflow
from triway.project.selection.rounds.corrections import CorrectionImpact, find_correction_impact
from triway.project.selection.rounds.identity_questions import IdentityError, IdentityQuestion, find_open_questions
from triway.project.selection.rounds.rulings import get_disputed_ids
from triway.project.selection.snapshot import SelectionSnapshot
from triway.reports.score_sheets import write_second_opinion_sheets
from triway.selection import Round
from triway.selection.robustness import ROBUSTNESS_NOTE
from triway.views.selection import notices, tables
from triway.views.selection.card import build_comparison_table
from triway.views.selection.consequences import format_reopening_preview
from triway_desktop.selection.dialogs.candidate import CandidateCommands, CorrectionNotice
from triway_desktop.selection.dialogs.identities import IdentityCommands
from triway_desktop.selection.dialogs.requirements import RequirementCommands
from triway_desktop.selection.dialogs.tie_break import TieBreakDialog
from triway_desktop.selection.panels.candidate_card import CandidateCard
from triway_desktop.steps.context import Context, StepKey, bind_arguments
from triway_desktop.steps.step import Step
from triway_desktop.tasks import LatestTaskRunner
from triway_desktop.widgets.banner import BannerActions, NoticeList
from triway_desktop.widgets.chart import MIN_WIDE_SIZE, ChartView
from triway_desktop.widgets.choices import ComboBox
from triway_desktop.widgets.controls import make_button, make_label
from triway_desktop.widgets.frame_model import FormattedCells
from triway_desktop.widgets.layouts import (
    STRETCH,
    Pages,
    make_card,
    make_column,
    make_scroll_area,
    make_splitter,
    make_tabs,
)
from triway_desktop.widgets.table import TableView
from triway_desktop.widgets.tiles import CountTiles, PropertyList

CARD_TAB, COMPARE_TAB, ROBUSTNESS_TAB = 1, 2, 3
MAX_COMPARED_COUNT = 4


class RoundData(NamedTuple):
    round: Round
    cells: FormattedCells
    notices: list[str]
    borderline_notice: str
    correction_impact: CorrectionImpact | None
    questions: list[IdentityQuestion]


def _load_data(state: SelectionSnapshot, round_number: int | None) -> RoundData | None:
    """Build the table and notices of round `round_number` (None: the latest). Return None if there is no round."""
    if not (rounds := state.rounds[:round_number]):
        return None
    messages, is_open = notices.get_round_notices(state, rounds[-1]), len(rounds) == state.current_round_number
    messages += [notices.format_pending_reviews(state)] if is_open else []
    borderline_notice = notices.format_second_opinions(state) if is_open else ""
    table = tables.build_round_table(state, rounds[-1], compact=True)
    cells = FormattedCells(table, tables.PERCENT_HEADERS).warm_cache()
    questions = find_open_questions(state) if is_open else []
    return RoundData(rounds[-1], cells, messages, borderline_notice, find_correction_impact(state), questions)


class RoundsStep(Step[SelectionSnapshot]):
    key = StepKey.ROUNDS

    def __init__(self, context: Context[SelectionSnapshot]) -> None:
        super().__init__(context)
        text = self.tr(
            "A round is only a proposal until you confirm it. Click a candidate to see why they stand where they do."
        )
        self.set_help(text)
        self._round: Round | None = None
        self._selected_round_number: int | None = None
        self.round_box = ComboBox(on_select=self._on_round_selected, name=self.tr("Round to show"), min_chars=18)
        self.tiles, self.notices, self._details = CountTiles(), NoticeList(), PropertyList(stacked=True)
        self.table = TableView(self.tr("Candidates in this round"), select_rows=True)
        self.chart = ChartView(self.tr("Ranked scores"), min_render_size=MIN_WIDE_SIZE)
        self.candidate_card, commands = CandidateCard(context, self.table), CandidateCommands(self, self.table)
        self.robustness_table, self._robustness_runner = TableView(self.tr("Robustness")), LatestTaskRunner(self)
        self.comparison_table = TableView(self.tr("Side by side"), self.tr("Hold Ctrl, and click two candidates."))
        pages: Pages = {
            self.tr("Chart"): self.chart,
            self.tr("Candidate"): self.candidate_card,
            self.tr("Compare"): self.comparison_table,
            self.tr("Robustness"): make_column(make_label(ROBUSTNESS_NOTE, "muted"), (self.robustness_table, 1)),
            self.tr("Details"): make_scroll_area(make_column(self._details, STRETCH)),
        }
        self.side_tabs = make_tabs(self.tr("About this round"), pages)
        self.side_tabs.currentChanged.connect(self._update_robustness)
        self.table.clicked.connect(self._on_row_clicked)
        self.side_tabs.currentChanged.connect(self._update_comparison)
        self._correction_notice, self._identity_commands = CorrectionNotice(self), IdentityCommands(self)
        self._requirement_commands = RequirementCommands(self)
        self._override_button = commands.make_override_button()
        self._reopen_button = make_button(self.tr("Reopen this round…"), self._reopen_round)
        self.next_button = make_button("", lambda: self._get_next_action()[1](), "primary")
        body = make_splitter(self.table.make_search_panel(), make_card(self.side_tabs))
        footer = self._override_button, commands.make_menu_button(), self._reopen_button, STRETCH, self.next_button
        self.build_layout(self.tiles, (body, 1), self.notices, toolbar=(self.round_box,), footer=footer)

    def _on_row_clicked(self) -> None:
        self.side_tabs.setCurrentIndex(COMPARE_TAB if self._update_comparison() else CARD_TAB)

    def _on_round_selected(self, round_number: int) -> None:
        self._selected_round_number = round_number
        self.refresh()

    def commit_pending_edits(self) -> None:
        self._selected_round_number = None

    def create_loader(self) -> Callable[[SelectionSnapshot], RoundData | None]:
        return bind_arguments(_load_data, self._selected_round_number)

    def render_data(self, data: RoundData | None) -> None:
        state = self.state
        self._round = round_ = data.round if data else None
        templates = {True: self.tr("Round {}: confirmed"), False: self.tr("Round {}: proposal")}
        is_confirmed = {stored.round.number: stored.is_confirmed for stored in state.stored_rounds}
        options = {number: templates[is_confirmed[number]].format(number) for number in is_confirmed}
        self.round_box.set_options(options, round_ and round_.number)
        self.round_box.setVisible(len(options) > 1)
        self.title_label.setText(options[round_.number] if round_ else self.tr("Rounds"))
        self.table.set_cells(data.cells if data else FormattedCells(pd.DataFrame()))
        self._update_robustness()
        if data is None or round_ is None:
            text = self.tr("Say what counts, and how many places there are.")
            self.show_empty_state(self.tr("No round yet"), text, StepKey.CRITERIA)
            return
        labels = self.tr("Accepted"), self.tr("Deferred"), self.tr("Rejected"), self.tr("Left to give")
        remaining = round_.remaining_places if round_.budget is None else int(round_.remaining_limits.budget)
        self.tiles.show_counts(dict(zip(labels, (*round_.decision_counts, remaining), strict=True)))
        self.chart.show_chart(charts.plot_ranking(round_, state.get_labels(round_.values.index)))
        self._details.show_properties(notices.describe_round(round_))
        self._override_button.setVisible(self._is_proposal)
        self._reopen_button.setVisible(round_.number == len(state.standing.rounds))
        self.next_button.setText(self._get_next_action()[0])
        tie_notice = notices.format_tie_notice(round_) if self._is_proposal and round_.has_unresolved_tie else None
        # Notices without an action share one banner, so that the page fits a small screen.
        messages: dict[str, BannerActions | None] = {
            " ".join(text for text in data.notices if text != tie_notice): None
        }
        if tie_notice and tie_notice in data.notices:
            messages[tie_notice] = {self.tr("Assess them again"): partial(self._confirm_round, reassess_tie=True)}
        messages[data.borderline_notice] = {self.tr("Get second opinions…"): self._request_second_opinions}
        self.notices.show_notices(self._identity_commands.build_notices(data.questions) | messages)
        self._correction_notice.show_impact(data.correction_impact)
        self._update_comparison()

    def _update_comparison(self) -> bool:
        """Show the selected candidates side by side. Return whether at least two are selected."""
        candidate_ids = pd.Index(self.table.selected_keys[:MAX_COMPARED_COUNT])
        frame = build_comparison_table(self.state, candidate_ids) if len(candidate_ids) > 1 else pd.DataFrame()
        self.comparison_table.set_frame(frame)
        return len(candidate_ids) > 1

    def _request_second_opinions(self) -> None:
        text = self.tr("Each who is too close to call goes to one more assessor. Bring the sheets in at Assessors.")
        self.exporter.export_sheets(self.tr("Get second opinions"), text, {}, lambda: write_second_opinion_sheets)

    @property
    def _is_proposal(self) -> bool:
        return self._round is not None and self._round.number == self.state.current_round_number

    def _update_robustness(self) -> None:
        self._robustness_runner.discard()
        self.robustness_table.placeholder = self.tr("Working it out…")
        self.robustness_table.set_frame(pd.DataFrame())
        if self._round and self.side_tabs.currentIndex() == ROBUSTNESS_TAB:
            work = partial(tables.build_robustness_table, self.state, self._round, compact=True)
            self._robustness_runner.start(work, self._show_robustness)

    def _show_robustness(self, frame: pd.DataFrame) -> None:
        self.robustness_table.placeholder = self.tr("Nobody would change group.")
        self.robustness_table.set_frame(frame, tables.PERCENT_HEADERS)

    def _get_next_action(self) -> tuple[str, Callable[[], object]]:
        """Return the label and callback of the primary button."""
        state, go_to_step = self.state, self.context.go_to_step
        if self._round and self._is_proposal:
            if len(get_disputed_ids(state)):
                return self.tr("Decide who meets the requirement…"), self._requirement_commands.ask_rulings
            if self._round.has_unresolved_tie:
                return self.tr("Settle the tie…"), partial(TieBreakDialog, self, self._round)
            return self.tr("Confirm round {}").format(state.current_round_number), self._confirm_round
        if state.is_finished:
            return self.tr("See the results"), partial(go_to_step, StepKey.RESULTS)
        next_step = StepKey.ROUNDS if state.proposal else StepKey.SCORES
        return self.tr("Go to round {}").format(state.current_round_number), partial(go_to_step, next_step)

    def _confirm_round(self, *, allow_outliers: bool = False, reassess_tie: bool = False) -> None:
        def on_error(error: InputError) -> None:
            if isinstance(error, OutlierScoreError):
                retry = partial(self._confirm_round, allow_outliers=True, reassess_tie=reassess_tie)
                self.banner.show_warning(str(error), {self.tr("It is right: confirm"): retry})
            elif isinstance(error, IdentityError):
                self.banner.show_warning(self.tr("First answer the question above."))
            else:
                self.context.show_error(error)

        def on_success(_: object) -> None:
            next_step = StepKey.ASSESSORS if self.state.has_panel else StepKey.SCORES
            self.context.go_to_step(StepKey.RESULTS if self.state.is_finished else next_step)

        action = bind_arguments(workflow.confirm_round, allow_outliers=allow_outliers, reassess_tie=reassess_tie)
        self.context.run_action(self.tr("Confirming…"), lambda project, _: action(project), on_success, on_error)

    def _reopen_round(self) -> None:
        text = self.tr("It becomes a proposal again. The history keeps it all.")
        text += f" {format_reopening_preview(self.state, len(self.state.standing.rounds))}"
        self.ask_reason(self.tr("Reopen this round"), text, self.tr("Reopen"), workflow.reopen_round)
