import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from likewise.app.panels import solver
from likewise.core import Labeler
from likewise.core.engine.paper.settings import SWITCHES
from likewise.core.engine.presets import ENGINES, default_settings

BOX_EDGE = (62, 72)


def choose(user, engine):
    panel = user.panel("Solver")
    panel.engine.textActivated.emit(engine)
    user.settle()
    return panel


def tick(user, box):
    user.press(box, QPoint(8, box.height() // 2))


def listed(panel):
    return [panel.candidates.item(number) for number in range(panel.candidates.count())]


@pytest.fixture
def panel(taught):
    return choose(taught, "paper")


def test_the_panel_offers_every_engine_and_knows_their_switches():
    assert tuple(solver.ENGINES) == ENGINES
    assert tuple(solver.SWITCHES) == SWITCHES
    for engine in ENGINES:
        settings = Labeler(["a"], engine).settings
        assert default_settings(engine) == settings


def test_before_any_labels_there_is_nothing_to_scrub(user):
    user.command("solver.show")
    panel = user.bench.panels["Solver"]
    user.key(",", ".")
    assert panel.isVisible() and not panel.scrubber.isEnabled()
    assert panel.summary.text().startswith("Paint two classes")


@pytest.mark.parametrize("engine", ["paper", "greedy", "hierarchy"])
def test_choosing_an_engine_labels_with_it(taught, engine):
    if engine == "hierarchy":  # on features that need no download
        taught.session.configure(engine=engine, options={"features": "classic"})
        panel = taught.panel("Solver")
    else:
        panel = choose(taught, engine)
    taught.point(BOX_EDGE)
    assert taught.project.settings.engine == taught.bench.labelling.engine == panel.engine.currentText() == engine
    assert taught.session.result.settled
    assert panel.switches["convex"].isVisible() == (engine != "hierarchy")
    assert panel.switches["convex"].isChecked() == (engine == "paper")


def test_each_switch_reaches_the_engine_and_is_kept(taught, panel):
    assert any(result.extras["swapped"] for result in panel.iterations)
    tick(taught, panel.switches["evolve"])
    assert not any(result.extras["swapped"] for result in panel.iterations)
    panel.switches["segments"].click()
    tick(taught, panel.switches["convex"])
    assert taught.project.settings.options == {"evolve": False, "segments": False, "convex": False}
    assert taught.session.result.segments is None
    assert {result.extras["stage"] for result in panel.iterations} == {"greedy"}


def test_the_default_solver_is_shown_too_and_its_evolution_can_be_switched(taught):
    panel = taught.panel("Solver")
    taught.point(BOX_EDGE)
    assert [name for name, box in panel.switches.items() if box.isVisible()] == ["evolve"]
    for _ in range(2):
        tick(taught, panel.switches["evolve"])
        taught.wait(lambda: listed(panel))
        assert any(r.extras.get("swapped") for r in panel.iterations) == panel.switches["evolve"].isChecked()
        values = panel.plot.curve.getData()[1]
        assert values[-1] == taught.session.result.objective < values[0]


def test_the_plot_has_each_iterations_objective_and_marks_the_swaps(taught, panel):
    iterations = taught.session.results[:-1]
    assert panel.plot.curve.getData()[1].tolist() == [result.objective for result in iterations]
    assert panel.plot.swaps.getData()[0].tolist() == [r.iteration + 1 for r in iterations if r.extras["swapped"]]
    assert panel.summary.text().startswith(f"Iteration {len(iterations)} of {len(iterations)}")


def test_the_slider_the_keys_and_the_plot_all_scrub_and_store_nothing(taught, panel):
    session, revision = taught.session, taught.project.store.revision
    QTest.keyClick(panel.scrubber, Qt.Key.Key_Home)
    assert session.result is session.results[0]
    taught.key(",", ".", ".")
    assert session.result is session.results[2] and panel.scrubber.value() == 2
    fifth = panel.plot.getViewBox().mapViewToScene(QPointF(5, session.results[4].objective))
    taught.press(panel.plot.viewport(), panel.plot.mapFromScene(fifth))
    assert session.result is session.results[4] and panel.plot.marker.value() == 5
    assert taught.project.store.revision == revision


def test_the_probability_map_follows_the_iteration(taught, panel):
    taught.key("P")
    settled = taught.colour_at((75, 20))
    panel.go_to(0)
    taught.settle()
    assert taught.session.display.heat == "probability"
    assert np.abs(taught.colour_at((75, 20)) - settled).max() > 10


def test_a_held_patch_shows_each_iterations_coefficients_and_newcomers(taught, panel):
    swaps = [
        (number, (row, column))
        for number, result in enumerate(panel.iterations)
        for row in range(15, 90, 12)
        for column in range(15, 120, 12)
        if result.extras["swapped"] and any(c.swapped_in for c in result.candidates(row, column)[1])
    ]
    number, place = swaps[0]
    taught.click(place, button=Qt.MouseButton.RightButton)
    taught.point((5, 5))
    for position in (0, number):
        panel.go_to(position)
        taught.settle()
        candidates = panel.iterations[position].candidates(*place)[1]
        assert [item.text() for item in listed(panel)] == [f"{c.weight:.2f}" for c in candidates]
        assert ["Swapped in" in item.toolTip() for item in listed(panel)] == [c.swapped_in for c in candidates]
        assert ("swapped in" in panel.caption.text()) == (position == number)
        assert all("0.png" in item.toolTip() for item in listed(panel))


def test_the_list_follows_the_pointer_onto_another_image(taught, panel):
    shown = []
    for offset in (0, 1):
        taught.session.step(offset)
        taught.settle()
        taught.point(BOX_EDGE)
        shown.append([f"distance {c.distance:.3g}" for c in taught.session.result.candidates(*BOX_EDGE)[1]])
        taught.wait(
            lambda: (
                len(listed(panel)) == len(shown[-1])
                and all(text in item.toolTip() for text, item in zip(shown[-1], listed(panel), strict=True))
            )
        )
    assert shown[0] != shown[1]
