import numpy as np
import pytest

from coral_kernels import circles


def all_pairs_overlap(centers, radii):
    apart = np.linalg.norm(centers[:, None] - centers, axis=2)
    np.fill_diagonal(apart, np.inf)
    return radii[:, None] + radii - apart


def worst_overlap(centers, radii):
    past_wall = radii - np.minimum(centers, 1 - centers).min(axis=1)
    return max(all_pairs_overlap(centers, radii).max(), past_wall.max())


def touching_circles(rng, count):
    """Clusters at many scales, each circle grown until it touches: very uneven, and valid."""
    centers = 0.5 + rng.uniform(-0.45, 0.45, (count, 2)) * 10 ** rng.uniform(-5, 0, (count, 1))
    radii = np.zeros(count)
    room = -all_pairs_overlap(centers, radii)
    for i, center in enumerate(centers):
        radii[i] = max(0, min((room[i] - radii).min(), *center, *(1 - center)))
    return centers, radii


@pytest.mark.parametrize("count", [1, 2, 8, 9, 26, 65, 200])
def test_verdict_and_shrink_agree_with_all_pairs(count):
    rng = np.random.default_rng(count)
    verdicts = set()
    for _ in range(40):
        centers, radii = touching_circles(rng, count)
        radii[rng.integers(count, size=2)] += rng.uniform(0, 3e-6)
        valid = worst_overlap(centers, radii) <= 1e-6
        verdicts.add(valid)
        if not valid:
            with pytest.raises(circles.InvalidPacking):
                circles.check(centers, radii)
            continue
        packing = circles.check(centers, radii)
        shrunk = np.maximum(radii - packing.shrink, 0)
        assert packing.strict_sum == pytest.approx(shrunk.sum(), rel=1e-12)
        assert worst_overlap(centers, shrunk) < 1e-15
        if packing.shrink > 1e-12:
            assert worst_overlap(centers, np.maximum(radii - 0.99 * packing.shrink, 0)) > 0
    assert verdicts == {True, False}


def test_a_speck_inside_a_circle_makes_that_circle_give_way_alone():
    packing = circles.check([[0.5, 0.5], [0.75 - 8e-7, 0.5]], [0.25, 0])
    assert packing.shrink == pytest.approx(8e-7)


def test_one_overlap_among_ten_thousand_is_named():
    centers = (np.indices((100, 100)).reshape(2, -1).T + 0.5) / 100
    radii = np.full(10_000, 0.005)
    assert circles.check(centers, radii).strict_sum == pytest.approx(50)
    centers[4949, 0] += 2e-6
    with pytest.raises(circles.InvalidPacking, match="circles 4949 and 5049 overlap by 2e-06"):
        circles.check(centers, radii)


def test_no_circles_are_worth_nothing():
    assert circles.check(np.empty((0, 2)), np.empty(0)).strict_sum == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("center", "radius", "message"),
    [
        ([0.5, np.nan], 0.1, "circle 1 .* not finite"),
        ([0.5, 0.5], np.inf, "circle 1 .* not finite"),
        ([0.5, 0.5], -1e-12, "circle 1 has a negative radius"),
        ([0.5, 0.95], 0.1, "circle 1 crosses a wall by 0.05"),
        ([1.7e308, -1.7e308], 1.7e308, "circle 1 crosses a wall"),
    ],
)
def test_a_bad_circle_is_named(center, radius, message):
    with pytest.raises(circles.InvalidPacking, match=message):
        circles.check([[0.1, 0.1], center], [0.1, radius])


def test_shapes_must_match():
    with pytest.raises(circles.InvalidPacking, match=r"shapes \(2, 2\) and \(3,\)"):
        circles.check(np.zeros((2, 2)), np.zeros(3))
