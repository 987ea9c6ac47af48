"""Random edits, class changes, undo, redo and reopening, against whole arrays of class names."""

import copy
import itertools
import shutil

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from likewise.core.arrays import UNLABELLED, Box
from likewise.core.project import IGNORED, Project

SHAPE = (6, 520)  # two tiles
IMAGES = st.sampled_from([1, 2])
PICK = st.integers(0, 100)
BOXES = st.builds(
    lambda top, left, height, width: Box(top, left, top + height, left + width),
    *(st.integers(-1, 4), st.integers(500, 518), st.integers(1, 6), st.integers(1, 25)),
)
NONE, IGNORE = "", "-"


def over(*layers):
    return layers[0] if len(layers) == 1 else np.where(layers[0] == NONE, over(*layers[1:]), layers[0])


def area(box):
    mask = np.zeros(SHAPE, bool)
    mask[box.clipped(Box.whole(SHAPE)).slices] = True
    return mask


class Model:
    def __init__(self):
        self.names, self.locked = [], set()
        self.layers = {
            (image, layer): np.full(SHAPE, NONE, "U4")
            for image in (1, 2)
            for layer in ("painted", "accepted", "bulk", "dropped")
        }

    def held(self, image, layers=("painted", "accepted", "bulk")):
        return over(*(self.layers[image, layer] for layer in layers))

    def substitute(self, old, new):
        for layer in self.layers.values():
            layer[layer == old] = new


class Edits(RuleBasedStateMachine):
    folder = None

    def __init__(self):
        super().__init__()
        (self.folder / "likewise.db").unlink(missing_ok=True)
        shutil.rmtree(self.folder.parent / "backups", ignore_errors=True)
        self.project = Project(self.folder)
        self.project.refresh()
        self.model, self.past, self.future = Model(), [], []
        self.fresh = (f"c{number}" for number in itertools.count())
        self.add()
        self.add()

    def teardown(self):
        self.project.close()

    def step(self, change):
        """Call with the project's answer, before changing the model. No step may be left only if nothing changes."""
        if change:
            self.past.append(copy.deepcopy(self.model))
            self.future.clear()

    def pick(self, number):
        index = number % len(self.model.names)
        return index, self.model.names[index]

    has_classes = precondition(lambda self: self.model.names)

    @rule()
    def add(self):
        name = next(self.fresh)
        self.step(self.project.add_class(name) + 1)
        self.model.names.append(name)

    @has_classes
    @rule(image=IMAGES, box=BOXES, number=PICK, tool=st.sampled_from(["brush", "brush", "erase", "ignore"]))
    def paint(self, image, box, number, tool):
        value, name = {"brush": self.pick(number), "erase": (UNLABELLED, NONE), "ignore": (IGNORED, IGNORE)}[tool]
        self.step(self.project.paint(image, box, np.ones(box.shape, bool), value))
        where = area(box) & ~np.isin(self.model.held(image), list(self.model.locked))
        self.model.layers[image, "painted"][where] = name
        if tool != "erase":
            self.model.layers[image, "dropped"][where] = NONE

    @has_classes
    @rule(image=IMAGES, box=BOXES, number=PICK)
    def accept(self, image, box, number):
        index, name = self.pick(number)
        self.step(self.project.accept(image, box, np.full(box.shape, index)))
        layers = self.model.layers
        where = area(box) & (self.model.held(image, ("painted", "accepted")) == NONE)
        layers[image, "accepted"][where] = over(layers[image, "bulk"], np.full(SHAPE, name))[where]
        layers[image, "bulk"][area(box)] = NONE

    @has_classes
    @rule(image=IMAGES, number=PICK)
    def accept_unseen(self, image, number):
        index, name = self.pick(number)
        self.project.predictions.save(image, np.full(SHAPE, index), self.project.predictions.source())
        self.step(self.project.editor.accept_unseen([image]))
        self.model.layers[image, "bulk"][self.model.held(image) == NONE] = name

    @rule(image=IMAGES, box=BOXES)
    def withdraw(self, image, box):
        self.step(self.project.editor.withdraw(image, box))
        layers = self.model.layers
        layers[image, "accepted"][area(box)] = layers[image, "bulk"][area(box)] = NONE
        layers[image, "dropped"][area(box) & (layers[image, "painted"] == NONE)] = NONE

    @rule(image=IMAGES, box=BOXES)
    def drop(self, image, box):
        self.step(self.project.editor.drop_exemplar(image, box))
        labelled = np.isin(self.model.held(image, ("painted", "accepted")), self.model.names)
        self.model.layers[image, "dropped"][area(box) & labelled] = IGNORE

    @has_classes
    @rule(number=PICK, other=PICK, action=st.sampled_from(["rename", "move", "merge", "delete", "lock"]))
    def change_class(self, number, other, action):
        (index, name), (to, target), model = self.pick(number), self.pick(other), self.model
        if action == "rename":
            new = next(self.fresh)
            self.step(self.project.rename_class(index, new))
            model.substitute(name, new)
            model.names[index] = new
            model.locked = {new if locked == name else locked for locked in model.locked}
        elif action == "move":
            self.step(self.project.move_class(index, to))
            model.names.insert(to, model.names.pop(index))
        elif action == "lock":
            self.step(self.project.lock_class(index, name not in model.locked))
            model.locked ^= {name}
        elif action == "delete" or index != to:
            self.step(
                self.project.class_editor.delete(index) if action == "delete" else self.project.merge_classes(index, to)
            )
            model.substitute(name, NONE if action == "delete" else target)
            model.names.remove(name)

    @rule()
    def undo(self):
        assert bool(self.project.undo()) == bool(self.past)
        if self.past:
            self.future.append(self.model)
            self.model = self.past.pop()

    @rule()
    def redo(self):
        assert bool(self.project.redo()) == bool(self.future)
        if self.future:
            self.past.append(self.model)
            self.model = self.future.pop()

    @rule()
    def reopen(self):
        source = self.project.predictions.source()
        self.project.close()
        self.project = Project(self.folder)
        assert self.project.predictions.source() == source

    @invariant()
    def agrees(self):
        project, model = self.project, self.model
        assert project.class_names == model.names
        names = np.array([*model.names, IGNORE, NONE])
        for image in (1, 2):
            assert np.array_equal(names[project.layers.held(image)[:, :]], model.held(image))
            taught = model.held(image, ("dropped", "painted", "accepted"))
            assert np.array_equal(names[project.layers.taught(image)[:, :]], np.where(taught == IGNORE, NONE, taught))
            assert (image in project.predictions.training_stamps()) == np.isin(taught, model.names).any()
        seen = np.array([model.held(image, ("painted", "accepted")) for image in (1, 2)])
        assert project.class_pixels() == [(seen == name).sum() for name in model.names]


def test_the_project_behaves_like_the_model(tmp_path, noise):
    Edits.folder = tmp_path / "images"
    for name in "ab":
        noise(Edits.folder / f"{name}.png", SHAPE)
    limits = {"max_examples": 40, "stateful_step_count": 40, "suppress_health_check": list(HealthCheck)}
    run_state_machine_as_test(Edits, settings=settings(deadline=None, derandomize=True, database=None, **limits))
