"""The dialogs that edit the safeguards on new batches, and release a batch that they held."""

from dataclasses import replace

from triway.common.errors import InputError
from triway.common.text_format import truncate_middle
from triway.project.triage.batches import processing
from triway.project.triage.batches.red_flags import COMPARISONS, create_red_flag, get_flaggable_columns
from triway.project.triage.models import lifecycle
from triway.project.triage.results import Batch
from triway.project.triage.snapshot import TriageSnapshot
from triway.tables import parse_number
from triway.triage.safeguards import Comparison, UnitConversion
from triway.views.triage.batches import format_drift
from triway.views.triage.settings import MODE_LABELS, format_conversions, format_red_flag
from triway_desktop.steps.context import Action, bind_arguments
from triway_desktop.steps.step import StepCommands
from triway_desktop.widgets.choices import CheckBoxList, ComboBox, to_options
from triway_desktop.widgets.controls import make_field, make_spin_box

MAX_LISTED_SHIFTS = 3
ACCEPT = object()


class SafeguardCommands(StepCommands[TriageSnapshot]):
    def edit_safeguards(self) -> None:
        setup, layout = self._step.state.setup, self._step.state.active_model_metadata.layout
        mode = ComboBox(MODE_LABELS, value=setup.mode)
        check_rate = make_spin_box(0, 100, value=(percent := round(100 * setup.check_share)))
        check_rate.setSuffix("%")
        rules = [self.tr("Always review: {}").format(format_red_flag(flag)) for flag in setup.red_flags]
        rules += [self.tr("Convert {}").format(format_conversions(dict([item]))) for item in setup.conversions.items()]
        rule_list = CheckBoxList(rules, rules)
        rule_list.setMaximumHeight(110)
        names = [name for name in get_flaggable_columns(layout) if name != setup.outcome]
        comparison, value = ComboBox(), make_field()

        def on_column_selected(name: str | None) -> None:
            comparison.set_options(to_options(COMPARISONS[layout.column_types[name]]) if name else {})
            form.show_fields({rule_list: bool(rules), comparison: bool(name), value: bool(name)})

        def create_action() -> Action[TriageSnapshot, None]:
            flags = [flag for index, flag in enumerate(setup.red_flags) if index in rule_list.checked_indices]
            if column.value:
                flags.append(create_red_flag(layout, column.value, Comparison(comparison.value), value.text()))
            conversions = enumerate(setup.conversions.items(), len(setup.red_flags))
            updated = replace(
                setup,
                mode=mode.value,
                check_share=setup.check_share if check_rate.value() == percent else check_rate.value() / 100,
                red_flags=tuple(dict.fromkeys(flags)),
                conversions=dict(item for index, item in conversions if index in rule_list.checked_indices),
            )
            return bind_arguments(lifecycle.update_setup, updated)

        column = ComboBox({None: self.tr("None")} | to_options(names), on_column_selected)
        fields = {
            self.tr("Mode"): mode,
            self.tr("Check at random"): check_rate,
            self.tr("Keep"): rule_list,
            self.tr("New red flag on"): column,
            self.tr("Always review if"): comparison,
            self.tr("Value"): value,
        }
        text = self.tr("These apply to new batches. A red flag sends a case to review, whatever the model says.")
        form = self._step.open_form(self.tr("Safeguards"), text, fields, self.tr("Save"), create_action)
        on_column_selected(None)

    def release_batch(self, batch: Batch) -> None:
        state, shifted = self._step.state, batch.metadata.shifted_columns
        options: dict[object, str] = {None: self.tr("Choose…")}
        options |= {
            name: self.tr("“{}” is in another unit: convert it").format(truncate_middle(name))
            for name in shifted
            if name in processing.get_convertible_columns(state, batch)
        }
        options[ACCEPT] = self.tr("The values are right: accept the batch")
        factor, offset, reason = make_field(), make_field("0"), make_field()

        def show_fields(choice: object) -> None:
            is_column = isinstance(choice, str)
            form.show_fields({factor: is_column, offset: is_column, reason: choice is ACCEPT})

        def create_action() -> Action[TriageSnapshot, None]:
            if choice.value is None:
                raise InputError(self.tr("Choose what is the matter."))
            if choice.value is ACCEPT:
                return bind_arguments(processing.accept_batch, batch, reason.text())
            conversion = UnitConversion(parse_number(factor.text()), parse_number(offset.text() or "0"))
            return bind_arguments(processing.convert_column, batch, choice.value, conversion)

        choice = ComboBox(options, show_fields)
        descriptions = [format_drift(state, batch, name) for name in shifted[:MAX_LISTED_SHIFTS]]
        text = "\n".join([*descriptions, self.tr("A conversion is remembered for later batches.")])
        labels = self.tr("What is the matter?"), self.tr("Multiply by"), self.tr("Then add"), self.tr("Reason")
        fields = dict(zip(labels, (choice, factor, offset, reason), strict=True))
        title = self.tr("Batch {} is held").format(batch.number)
        form = self._step.open_form(title, text, fields, self.tr("Decide the batch"), create_action)
        show_fields(None)
