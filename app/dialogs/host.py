"""What dialogs need of the window."""

from typing import Protocol

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QWidget

from ..jobs.labelling import Labelling
from ..state.session import Session
from ..ui.actions import Commands
from ..ui.banners import Banners


class Host(Protocol):
    session: Session
    labelling: Labelling
    commands: Commands
    banners: Banners
    preferences: QSettings

    def say(self, text: str) -> None:
        """Show a passing remark in the status bar."""

    def window(self) -> QWidget:
        """The parent for dialogs."""
        ...
