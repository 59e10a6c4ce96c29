"""A banner asks screen readers to announce each new message once."""

import pytest
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QWidget

from triway_desktop.widgets.banner import Banner

POLITE, ASSERTIVE = QAccessible.AnnouncementPoliteness.Polite, QAccessible.AnnouncementPoliteness.Assertive


@pytest.fixture
def announcements(monkeypatch):
    events = []
    monkeypatch.setattr(
        QAccessible, "updateAccessibility", lambda event: events.append((event.message(), event.politeness()))
    )
    return events


@pytest.fixture
def banner(qtbot):
    qtbot.addWidget(page := QWidget())
    (banner := Banner()).setParent(page)
    yield banner  # noqa: PT022 (keeps `page` alive)


def test_only_new_messages_are_announced(banner, announcements):
    banner.parentWidget().show()
    for text in ("", "Saved.", "Saved.", "", ""):
        banner.show_info(text)
    banner.show_warning("Two are level.")
    banner.show_error("Give a reason.")
    assert announcements == [("Saved.", POLITE), ("Two are level.", POLITE), ("Give a reason.", ASSERTIVE)]


def test_a_message_on_a_hidden_page_is_announced_when_the_page_is_shown(banner, announcements):
    banner.show_info("Saved.")
    assert announcements == []
    banner.parentWidget().show()
    assert announcements == [("Saved.", POLITE)]
