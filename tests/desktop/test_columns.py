from tests.tables import make_applicants

from triway.schema import ColumnRole
from triway_desktop.importing.preview import ROLE_COLUMN


def test_roles_are_confirmed_in_the_preview_and_changed_later(user, tmp_path):
    path = tmp_path / "applicants.csv"
    make_applicants(12).assign(Office=["North", "South"] * 6).to_csv(path, index=False)
    user.open_file(path)
    columns = user.window.preview.columns
    assert columns.isVisible()
    assert columns.get_item("Gender", ROLE_COLUMN).text() == "Protected characteristic"
    columns.get_item("ID", ROLE_COLUMN).setText("Not used")
    user.wait_until_idle()
    user.click("Continue")
    assert user.state.table.external_ids[0] == "Row 2"

    user.window.edit_columns()
    user.wait_until_idle()
    user.find_widget("Columns").get_item("Office", 2).setText("Protected characteristic")
    user.wait_until_idle()
    user.find_widget("Columns").get_item("Gender", 2).setText("ID")
    user.wait_until_idle()
    assert '"Gender" has blank or repeated values' in user.get_text()
    user.click("Close")
    assert user.state.setup.demographics == ("Gender", "Office")
    assert user.state.setup.schema.roles["ID"] is ColumnRole.IGNORED
