"""The light and dark palettes and style sheet, built from the charts' colors."""

from functools import cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from triway.charts.theme import DARK, LIGHT, Theme
from triway_resources import ICON_DIRECTORY

MIN_FONT_POINTS = 9.75
_STYLE_SHEET = """
QLabel[role="hero"] {{ font-size: 26pt; font-weight: 600; }}
QLabel[role="title"] {{ font-size: 16pt; font-weight: 600; }}
QLabel[role="heading"] {{ font-size: 11.5pt; font-weight: 600; }}
QLabel[role="strong"] {{ font-weight: 600; }}
QLabel[role="muted"] {{ color: {t.muted}; }}
QFrame[role="card"] {{ background: {t.surface}; border: 1px solid {t.line}; border-radius: 8px; }}
QFrame[role="sidebar"] {{ background: {t.surface}; border-right: 1px solid {t.line}; }}
QFrame[role="info"] {{ background: {info}; border-left: 4px solid {t.blue}; border-radius: 4px; }}
QFrame[role="warning"] {{ background: {warning}; border-left: 4px solid {t.amber}; border-radius: 4px; }}
QFrame[role="error"] {{ background: {error}; border-left: 4px solid {t.red}; border-radius: 4px; }}
QPushButton {{ background: {t.surface}; border: 1px solid {edge}; border-radius: 5px; padding: 6px 14px; }}
QPushButton:hover {{ background: {info}; }}
QPushButton:focus {{ border: 2px solid {t.blue}; padding: 5px 13px; }}
QPushButton[role="primary"] {{ background: {t.blue}; border-color: {t.blue}; color: {t.surface}; font-weight: 600; }}
QPushButton[role="primary"]:focus {{ border-color: {t.text}; }}
QPushButton[role="flag"] {{ background: {error}; border: 2px solid {t.red}; font-weight: 600; }}
QPushButton[role="clear"] {{ background: {clear}; border: 2px solid {t.green}; border-radius: 15px; font-weight: 600; }}
QPushButton[role="outcome"] {{ background: {info}; border: 2px solid {t.blue}; font-weight: 600; }}
QPushButton[role="flag"]:focus, QPushButton[role="clear"]:focus, QPushButton[role="outcome"]:focus {{
    border-color: {t.text}; padding: 6px 14px;
}}
QPushButton:disabled, QPushButton[role="primary"]:disabled {{
    background: {t.page}; border-color: {t.line}; color: {t.grey};
}}
QPushButton[role="menu"] {{ padding-right: 26px; }}
QPushButton::menu-indicator {{
    image: url("{icons}/down.svg"); width: 10px; height: 10px; subcontrol-position: right center; right: 10px;
}}
QLineEdit[role="field"] {{ background: {t.surface}; border: 1px solid {edge}; border-radius: 4px; padding: 4px 6px; }}
QLineEdit[role="field"]:focus {{ border-color: {t.blue}; }}
QComboBox, QSpinBox {{ background: {t.surface}; border: 1px solid {edge}; border-radius: 4px; min-height: 26px; }}
QComboBox {{ padding-left: 8px; combobox-popup: 0; }}
QSpinBox {{ padding-left: 5px; }}
QComboBox:focus, QSpinBox:focus {{ border-color: {t.blue}; }}
QComboBox:disabled, QSpinBox:disabled {{ background: {t.page}; border-color: {t.line}; }}
QComboBox::drop-down, QSpinBox::up-button, QSpinBox::down-button {{ border: none; width: 22px; }}
QComboBox::down-arrow, QSpinBox::down-arrow {{ image: url("{icons}/down.svg"); width: 10px; height: 10px; }}
QSpinBox::up-arrow {{ image: url("{icons}/up.svg"); width: 10px; height: 10px; }}
QListView {{ border: 1px solid {edge}; outline: none; }}
QListView:focus {{ border-color: {t.blue}; }}
QListView::item {{ padding: 3px; }}
QListView::item:selected, QTableView::item:selected {{ background: {selected}; color: {t.text}; }}
QAbstractScrollArea::corner {{ background: transparent; border: none; }}
QListWidget[role="steps"] {{ background: transparent; border: none; outline: none; }}
QListWidget[role="steps"]::item {{ padding: 6px 8px; border-radius: 5px; }}
QListWidget[role="steps"]::item:selected {{ background: {info}; color: {t.text}; }}
QListWidget[role="steps"]::item:selected:focus {{ border: 1px solid {t.blue}; }}
QTableView {{ border: 1px solid {t.line}; gridline-color: {grid}; }}
QTableView::item {{ padding: 0 4px; }}
QTableView:focus {{ border-color: {t.blue}; }}
QHeaderView::section, QTableCornerButton::section {{
    background: {t.page}; color: {t.muted}; font-weight: 600; padding: 5px 6px;
    border: none; border-bottom: 1px solid {t.line}; border-right: 1px solid {t.line};
}}
QTabWidget::pane {{ border: none; border-top: 1px solid {t.line}; }}
QTabBar::tab {{ padding: 7px 11px; color: {t.muted}; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {t.text}; border-bottom-color: {t.blue}; }}
QTabBar::tab:focus {{ background: {info}; }}
QCheckBox::indicator, QAbstractItemView::indicator {{
    width: 14px; height: 14px; border: 1px solid {t.grey}; border-radius: 3px; background: {t.surface};
}}
QCheckBox::indicator:checked, QAbstractItemView::indicator:checked {{
    background: {tick}; border-color: {tick}; image: url("{icons}/tick.svg");
}}
QScrollArea, QScrollArea > QWidget > QWidget[role="clear"] {{ background: transparent; border: none; }}
QProgressBar {{ background: {grid}; border: none; border-radius: 4px; max-height: 8px; }}
QProgressBar::chunk {{ background: {t.blue}; border-radius: 4px; }}
QSlider {{ min-height: 24px; }}
QSlider::groove {{ height: 4px; background: {edge}; border-radius: 2px; }}
QSlider::sub-page {{ background: {t.blue}; border-radius: 2px; }}
QSlider::handle {{
    width: 16px; margin: -7px 0; background: {t.amber}; border: 1px solid {t.text}; border-radius: 9px;
}}
QSlider::handle:focus {{ border-color: {t.blue}; background: {t.blue}; }}
QScrollBar {{ background: transparent; border: none; }}
QScrollBar:vertical {{ width: 12px; }}
QScrollBar:horizontal {{ height: 12px; }}
QScrollBar::handle {{ background: {edge}; border-radius: 4px; margin: 2px; }}
QScrollBar::handle:vertical {{ min-height: 28px; }}
QScrollBar::handle:horizontal {{ min-width: 28px; }}
QScrollBar::handle:hover {{ background: {t.grey}; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: transparent; }}
QSplitter::handle {{ background: transparent; }}
"""


def get_theme() -> Theme:
    return DARK if QGuiApplication.palette().window().color().lightness() < 128 else LIGHT


@cache
def blend_color(color: str, theme: Theme, opacity: float = 0.16) -> QColor:
    """Blend `color` over `theme.surface` at `opacity` (0 to 1), giving a background on which text stays legible."""
    foreground, surface = (QColor(name).getRgbF() for name in (color, theme.surface))
    return QColor.fromRgbF(*(opacity * a + (1 - opacity) * b for a, b in zip(foreground, surface, strict=True)))  # type: ignore[call-overload]


def apply_theme(app: QApplication, theme: Theme) -> None:
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.surface), QColor(theme.page))
    color_roles = {
        theme.surface: (role.Base, role.ToolTipBase),
        theme.text: (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText),
        theme.muted: (role.PlaceholderText,),
        theme.blue: (role.Accent, role.Link),
        blend_color(theme.blue, theme, 0.3).name(): (role.Highlight,),
    }
    for color, roles in color_roles.items():
        for color_role in roles:
            palette.setColor(color_role, QColor(color))
    for color_role in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, color_role, QColor(theme.grey))
    app.setPalette(palette)
    status_colors = {"info": theme.blue, "warning": theme.amber, "error": theme.red, "clear": theme.green}
    tints = {name: blend_color(color, theme).name() for name, color in status_colors.items()}
    tints |= {"grid": blend_color(theme.grey, theme).name(), "edge": blend_color(theme.grey, theme, 0.6).name()}
    tints["selected"] = palette.highlight().color().name()
    app.setStyleSheet(_STYLE_SHEET.format(t=theme, tick=LIGHT.blue, icons=ICON_DIRECTORY.as_posix(), **tints))
    # Set the font last, since a style change resets tables and menus to the system fonts.
    font = app.font()
    font.setPointSizeF(max(font.pointSizeF(), MIN_FONT_POINTS))
    app.setFont(font)


def follow_system_theme(app: QApplication) -> None:
    def apply_scheme(scheme: Qt.ColorScheme) -> None:
        apply_theme(app, DARK if scheme == Qt.ColorScheme.Dark else LIGHT)

    app.setStyle("Fusion")
    apply_scheme(app.styleHints().colorScheme())
    app.styleHints().colorSchemeChanged.connect(apply_scheme)
