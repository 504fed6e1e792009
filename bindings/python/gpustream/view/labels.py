"""Labels that show their text as it is. By default, Qt takes text that looks like HTML for HTML."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

#: The style of something that is wrong.
ALARM = "background: #c62828; color: white; font-weight: bold; padding: 2px 6px"
#: The style of a warning.
CAUTION = "background: #ffe082; color: black; padding: 2px 6px"


def plain_label(text: str = "", style: str = "") -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setStyleSheet(style)
    label.setText(text)
    return label


class Banner(QLabel):
    """A message across the window, which is hidden while there is none."""

    def __init__(self, style: str) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setWordWrap(True)
        self.setStyleSheet(style)
        self.hide()

    def say(self, text: str) -> None:
        self.setText(text)
        self.setVisible(bool(text))
