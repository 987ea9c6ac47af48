"""Shortcuts on any keyboard. A key that types no Latin letter counts as the key at its place in the US layout."""

import sys

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

# The first scan code of each row of a PC keyboard, and the row's keys. X11 and Wayland add 8 to the codes.
_PC_ROWS = {2: "1234567890-=", 16: "QWERTYUIOP[]", 30: "ASDFGHJKL;'", 44: "ZXCVBNM,./"}
# macOS's virtual key codes, from 0. A space stands for a key that has no shortcut.
_MAC_KEYS = "ASDFHGZXCV BQWERYT123465=97-80]OU[IP LJ'K; ,/NM."


def _key_at_place(event: QKeyEvent) -> str:
    if sys.platform == "darwin":
        code = event.nativeVirtualKey()
        # Code 0 is both the A key and what an event with no key behind it has.
        return _MAC_KEYS[code : code + 1].strip() if code or event.key() > 127 else ""
    code = event.nativeScanCode() - (0 if sys.platform == "win32" else 8)
    return next((keys[code - first] for first, keys in _PC_ROWS.items() if 0 <= code - first < len(keys)), "")


def shortcut_key(event: QKeyEvent) -> int:
    """The Qt key that an event stands for: Cyrillic И is B, and AZERTY's & and $ are 1 and ]."""
    if Qt.Key.Key_A <= event.key() <= Qt.Key.Key_Z or not (key := _key_at_place(event)):
        return event.key()
    return ord(key)


def hides_digit(event: QKeyEvent) -> bool:
    """Whether a digit's key typed a zoom key, as 6 does on AZERTY and 1 on a Czech keyboard."""
    zooms = event.key() in (Qt.Key.Key_Minus, Qt.Key.Key_Plus)
    return zooms and not event.modifiers() and _key_at_place(event).isdigit()
