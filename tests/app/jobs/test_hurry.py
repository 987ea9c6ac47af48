"""A user who never waits for the window."""

import random

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

KEYS = [*"BBBEGFLOIRWNXVTSPU123[]+-AADD", "Return", "Esc", "Backspace", "Ctrl+Z", "Ctrl+Z", "Ctrl+Shift+Z", "Ctrl+F"]
COMMANDS = ["classes.delete", "classes.up", "classes.hide", "classes.lock", "label_all", "clear", "withdraw", "rescan"]


@pytest.mark.parametrize("seed", range(2))
def test_no_order_of_gestures_breaks_the_window_or_parts_it_from_the_project(taught, seed):
    chance, user = random.Random(seed), taught

    def place():
        return chance.uniform(-5, 100), chance.uniform(-5, 132)

    for number in range(250):
        roll = chance.random()
        if roll < 0.4:
            user.key(chance.choice(KEYS), settle=False)
        elif roll < 0.75:
            user.drag(*(place() for _ in range(chance.choice((1, 1, 4)))), settle=False)
        elif roll < 0.8:
            user.click(place(), button=Qt.MouseButton.RightButton, settle=False)
        elif roll < 0.87:
            user.bench.commands[chance.choice(COMMANDS)].trigger()
        elif roll < 0.9:
            user.session.edit(lambda project, name=f"class {number}": project.add_class(name))
        elif roll < 0.92:
            user.bench.show_panel(chance.choice(list(user.bench.panels.values())))
        elif roll < 0.95:
            chance.choice(user.bench.panels["Exemplars"].cards).click()
        elif roll < 0.98:
            user.settle()
        QApplication.processEvents()
    user.settle()
    image = user.session.image_id
    assert np.array_equal(user.frame.held, user.project.layers.held(image))
    if user.session.status.can_label:
        assert np.array_equal(np.maximum(user.frame.shown, -1), user.project.labels(image))
    assert all("LikewiseError" in entry for entry in user.window.banners.log.split("Traceback")[1:])
