import numpy as np
import pytest
import tifffile

from likewise.core import open_image
from likewise.core.stacks.order import Coverage, Role, StackOrder


def order_of(tmp_path, shares, **axes):
    pixels = np.zeros((*axes.values(), 2, 2), np.uint8)
    tifffile.imwrite(tmp_path / "s.tif", pixels, imagej=True, metadata={"axes": "".join(axes) + "YX"})
    labelled = {plane: Coverage(share, frozenset([0])) for plane, share in shares.items()}
    return StackOrder(open_image(tmp_path / "s.tif"), labelled)


def planes(order, plane, role):
    return [each.plane for each in order.references(plane) if each.role == role]


def test_a_plane_leans_on_the_keys_around_it_the_planes_on_the_way_and_near_corrections(tmp_path):
    order = order_of(tmp_path, {2: 1, 20: 0.6, 16: 0.01}, Z=40)
    assert [planes(order, 13, role) for role in Role] == [[20, 2], [14, 15, 16], [16]]
    assert [planes(order, 0, role) for role in Role] == [[2], [1], []]
    assert not order.references(20) and not planes(order, 21, Role.STROKES) and not planes(order, 5, Role.STROKES)
    assert order.needed(17, lambda plane: plane in (2, 20)) == [19, 18, 17]


def test_without_a_mostly_labelled_plane_strokes_make_the_keys(tmp_path):
    assert planes(order_of(tmp_path, {3: 0.01}, T=9), 8, Role.KEY) == [3]


def test_in_a_film_of_volumes_labels_spread_along_z_and_from_there_along_t(tmp_path):
    order = order_of(tmp_path, {5: 1}, T=4, Z=4)
    assert order.needed(15, lambda _: False) == [5, 6, 7, 11, 15]
    assert [each.offset for each in order.references(15)] == [-2, -1]


@pytest.mark.parametrize("seed", range(10))
def test_chains_hold_each_plane_once_and_no_plane_waits_for_itself(tmp_path, seed):
    random = np.random.default_rng(seed)
    times, depth = random.integers(1, 6), random.integers(2, 9)
    shares = {int(plane): random.random() for plane in random.integers(0, times * depth, random.integers(4))}
    order, done = order_of(tmp_path, shares, T=times, Z=depth), []
    assert sorted(sum(order.chains(), [])) == list(range(times * depth))  # noqa: RUF017
    for wanted in random.permutation(times * depth).tolist():
        for plane in order.needed(wanted, done.__contains__):
            assert plane not in done and {*planes(order, plane, Role.KEY), *planes(order, plane, Role.PREVIOUS)} <= {
                *done
            }
            done.append(plane)
        assert wanted in done


def test_a_long_film_needs_no_deep_recursion(tmp_path):
    assert order_of(tmp_path, {0: 1}, T=3000).needed(2999, lambda _: False) == list(range(3000))


def test_the_neediest_plane_is_where_doubt_gathers_or_else_far_from_the_labels(tmp_path):
    order = order_of(tmp_path, {0: 1, 20: 1}, Z=21)
    assert order.neediest(dict.fromkeys(range(1, 20))) == 10
    assert order.neediest(dict.fromkeys(range(1, 20), 0.99) | {4: 0.8, 5: 0.7, 6: 0.8, 12: 0.7}) == 5
