"""Tests of the import preview's prompts for hidden content, passwords and encodings."""

import io
from pathlib import Path

from msoffcrypto.format.ooxml import OOXMLFile
from PySide6.QtWidgets import QMenu

HIDDEN_CONTENT_PATH = Path(__file__).parents[1] / "core" / "tables" / "workbooks" / "set-aside.xlsx"


def test_hidden_content_prompts_appear_in_sequence_and_answers_are_editable(user):
    user.open_file(HIDDEN_CONTENT_PATH)
    for _ in range(3):
        assert not user.find_button("Continue").isEnabled()
        user.click("Leave them out")
    user.select_option("Hidden rows", "Count them")
    assert user.window.preview.table.frame["ID"].tolist() == ["C1", "C2", "C4", "C5"]
    assert user.find_button("Continue").isEnabled()


def test_encrypted_workbook_prompts_for_password(user, tmp_path):
    with (tmp_path / "list.xlsx").open("wb") as encrypted_file:
        OOXMLFile(io.BytesIO(HIDDEN_CONTENT_PATH.read_bytes())).encrypt("secret", encrypted_file)
    user.open_file(tmp_path / "list.xlsx")
    user.fill_field("Password", "wrong")
    user.click("Open")
    assert "not the password" in user.active_window.banner.text
    user.fill_field("Password", "secret")
    user.click("Open")
    assert user.window.preview.table.sheet == "Made-up"
    assert user.find_widget("Sheet").value == "Made-up"


def test_non_unicode_file_needs_confirmation(user, tmp_path):
    (tmp_path / "list.csv").write_bytes("Name,Test\nZoë,5\nSmith,6\n".encode("cp1252"))
    user.open_file(tmp_path / "list.csv")
    assert not user.find_button("Continue").isEnabled()
    user.click("Yes")
    assert user.find_button("Continue").isEnabled()
    assert user.window.preview.table.saved_options.encoding == "cp1252"


def test_each_encoding_option_shows_decoded_sample(user, tmp_path):
    (tmp_path / "list.csv").write_bytes("Name,Test\nDvořák,5\nSmith,6\n".encode("cp1250"))
    user.open_file(tmp_path / "list.csv")
    assert '"Dvoøák"' in user.window.preview.banner.text
    user.click("Other spellings…")
    (menu,) = user.window.preview.findChildren(QMenu)
    next(action for action in menu.actions() if action.text() == "Dvořák (Central European)").trigger()
    menu.close()
    user.wait_until_idle()
    assert user.window.preview.table.frame["Name"][0] == "Dvořák"
    assert user.find_button("Continue").isEnabled()
