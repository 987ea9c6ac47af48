"""Tools that take one click."""

from __future__ import annotations

from PySide6.QtCore import Qt

from ..canvas.frames import CanvasFrame, Influence
from ..state.camera import Place
from .base import Tool, connected


class Fill(Tool):
    name, text, icon, key_name = "fill", "Fill", "format-color-fill", "F"
    tip = "Give the chosen class to the object or region under the pointer.\nWith Shift, only paint bounds the region."

    def press(self, frame: CanvasFrame, place: Place, modifiers: Qt.KeyboardModifier) -> None:
        if frame.contains(*place) and (value := self.class_to_paint()) is not None:
            if self.session.status.classes[value].counted and (clicked := frame.objects.at(place)):
                self.bench.gestures.objects.set_class([clicked.id], value)
                return
            bounds = frame.painted if modifiers & Qt.KeyboardModifier.ShiftModifier else frame.shown
            region = connected(frame, bounds, place)
            if self.session.status.classes[value].counted and region.chosen.mean() > 0.5:
                self.bench.say("That region is most of the image. Outline the object, or use Smart click.")
            else:
                self.bench.gestures.paint(frame, region, value)


class Picker(Tool):
    name, text, icon, key_name = "picker", "Pick class", "eyedropper-variant", "I"
    tip = "Choose the class under the pointer, and go back to the tool you had."

    def press(self, frame: CanvasFrame, place: Place, modifiers: Qt.KeyboardModifier) -> None:
        if frame.contains(*place) and (index := int(frame.shown[frame.area.index(*place)])) >= 0:
            self.session.choose_class(index)
            self.bench.choose_tool(self.bench.previous_tool)


class Inspect(Tool):
    name, text, icon, key_name, group = "inspect", "Why this label?", "comment-question-outline", "X", "explain"
    short_text = "Why this?"
    tip = "Click a place to hold its exemplars in the panel. With any tool, a right click does the same."

    def press(self, frame: CanvasFrame, place: Place, modifiers: Qt.KeyboardModifier) -> None:
        self.canvas.place_held.emit(place)


class ShowInfluence(Tool):
    name, text, icon, key_name, group = "influence", "Influence of a stroke", "radar", "V", "explain"
    short_text = "Influence"
    tip = "Click a stroke to see all that leans on it, here and in each image that you go to. Esc ends it."

    def press(self, frame: CanvasFrame, place: Place, modifiers: Qt.KeyboardModifier) -> None:
        index = frame.area.index(*place)
        if not frame.contains(*place) or frame.held[index] < 0:
            self.bench.say("Click on something painted or accepted.")
            return
        labels = frame.painted if frame.painted[index] >= 0 else frame.held
        self.canvas.influence = Influence(frame.request.image.id, connected(frame, labels, place, diagonal=True))
        self.session.set_display(heat="influence")
