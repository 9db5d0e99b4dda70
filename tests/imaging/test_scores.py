import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from sklearn.metrics import jaccard_score, roc_auc_score

from clinaudit.errors import InputError
from clinaudit.imaging import score_map
from clinaudit.imaging.metrics.field_of_view import find_field
from clinaudit.imaging.metrics.map_scores import LesionScorer
from clinaudit.imaging.metrics.rank_tests import ShiftTest, rank_test

seeds = st.integers(0, 10_000)


def random_case(seed, shape=(20, 24), levels=None, pixels=None):
    rng = np.random.default_rng(seed)
    size = int(np.prod(shape))
    mask = rng.permutation(size).reshape(shape) < (pixels or rng.integers(1, size))
    values = rng.normal(size=shape) + mask * rng.uniform(-1, 1)
    return (np.round(values * levels) if levels else values), mask


@given(seeds, st.sampled_from([None, 1, 30]), st.sampled_from([None, 1, 3, 8, 9, 475]))
def test_the_papers_p_value_is_scipys(seed, levels, pixels):
    values, mask = random_case(seed, levels=levels, pixels=pixels)
    expected = stats.mannwhitneyu(values[mask], values[~mask], alternative="greater")
    found = rank_test(values, mask)
    assert found.p == pytest.approx(expected.pvalue, rel=1e-9, abs=1e-300)
    assert found.auc == pytest.approx(roc_auc_score(mask.ravel(), values.ravel()))


def test_a_full_size_float32_map_with_a_black_surround_matches_scipy(disc):
    values = np.random.default_rng(0).normal(size=(224, 224)).astype(np.float32)
    mask = disc((90, 120), 20, 224)
    values = (values + 0.1 * mask.astype(np.float32)) * disc((112, 112), 110, 224)
    wide = values.astype(float)
    expected = stats.mannwhitneyu(wide[mask], wide[~mask], alternative="greater").pvalue
    assert score_map(values, mask).p_paper == pytest.approx(expected, rel=1e-9)


def shift_test_by_hand(values, mask, field):
    ranks = np.zeros(values.shape)
    ranks[field] = stats.rankdata(values[field])
    points, means = np.argwhere(mask & field), []
    for offset in itertools.product(*(range(1 - side, side) for side in values.shape)):
        moved = points + offset
        moved = tuple(moved[((moved >= 0) & (moved < values.shape)).all(axis=1)].T)
        if 2 * field[moved].sum() >= len(points):
            means.append(ranks[moved].sum() / field[moved].sum())
    return np.mean(np.array(means) >= ranks[mask & field].mean()), len(means)


@pytest.mark.parametrize("shape", [(16, 21), (9, 8, 10)])
@pytest.mark.parametrize("levels", [None, 1])
@pytest.mark.parametrize("seed", range(3))
def test_the_shift_test_equals_moving_the_mask_by_hand(shape, levels, seed):
    values, mask = random_case(seed, shape, levels, pixels=12)
    field = np.random.default_rng(seed + 1).random(shape) < 0.85
    test = ShiftTest(mask, field)
    assert (test(values).p, test.positions) == shift_test_by_hand(values, mask, field)
    assert test(values).auc == pytest.approx(roc_auc_score(mask[field], values[field]))


def test_a_perfect_map_has_a_p_of_one_position_and_never_zero(disc):
    mask = disc((20, 20), 5)
    test = ShiftTest(mask, np.ones_like(mask))
    assert test(mask * 1.0).p == 1 / test.positions


def test_too_few_positions_are_not_testable():
    mask = np.zeros((8, 8), bool)
    mask[2:5, 2:5] = True
    scores = score_map(mask * 1.0, mask)
    assert np.isnan(scores.p_shift)
    assert scores.auc == 1


@pytest.mark.parametrize("centre", [(10, 10), (38, 38)], ids=["fills it", "outside it"])
def test_a_lesion_needs_room_in_the_field(disc, centre):
    mask = disc((10, 10), 6)
    scores = score_map(mask * 1.0, mask, field_of_view=disc(centre, 5))
    assert np.isnan([scores.p_shift, scores.auc]).all()
    assert scores.auc_frame == 1


def test_noise_inside_the_field_fools_the_papers_test_but_not_the_shift_test(disc):
    rng, field = np.random.default_rng(0), disc((32, 32), 27, 64)
    scores = [
        score_map(np.abs(rng.normal(size=(64, 64))) * field, mask, field_of_view=field)
        for mask in (disc(rng.integers(20, 44, 2), 8, 64) for _ in range(300))
    ]
    assert np.mean([s.p_paper < 0.05 for s in scores]) > 0.95
    assert np.mean([s.p_shift < 0.05 for s in scores]) <= 0.07


def test_the_localisation_measures_are_quantuss(disc):
    quantus = pytest.importorskip("quantus")
    rng = np.random.default_rng(0)
    masks = np.array([disc(rng.integers(10, 38, 2), rng.integers(3, 12)) for _ in range(20)])
    maps = rng.random(masks.shape) + masks * rng.uniform(-0.01, 0.01, (20, 1, 1)) + 0.01
    ours = [score_map(values, mask, tolerance=0) for values, mask in zip(maps, masks, strict=True)]
    assert {scores.pointing for scores in ours} == {0, 1}
    for name, metric in {
        "auc_frame": quantus.AUC,
        "pointing": quantus.PointingGame,
        "mass_accuracy": quantus.RelevanceMassAccuracy,
        "rank_accuracy": quantus.RelevanceRankAccuracy,
    }.items():
        theirs = metric(disable_warnings=True).evaluate_batch(a_batch=maps, s_batch=masks)
        assert [getattr(scores, name) for scores in ours] == pytest.approx(theirs * 1.0), name


@given(seeds)
def test_overlap_is_the_iou_of_the_highest_pixels(seed):
    values, mask = random_case(seed)
    highest = values >= np.sort(values, axis=None)[-mask.sum()]
    expected = jaccard_score(mask.ravel(), highest.ravel())
    assert score_map(values, mask).overlap == pytest.approx(expected)


@given(seeds, st.sampled_from([None, 1]))
def test_scores_stay_in_range_and_ignore_scale_and_mirroring(seed, levels):
    values, mask = random_case(seed, levels=levels)
    scores = score_map(values, mask)[:8]
    assert all(0 <= score <= 1 for score in scores)
    assert score_map(values[::-1].T * 2.0**-200, mask[::-1].T)[:8] == pytest.approx(scores)


@pytest.mark.parametrize("level", [0.0, 0.3, -1.0])
def test_a_constant_map_passes_nothing(disc, level):
    scores = score_map(np.full((48, 48), level), disc((24, 24), 22))
    assert (scores.p_paper, scores.p_shift, scores.auc, scores.pointing) == (1, 1, 0.5, 0)


def test_the_sign_policy():
    mask = np.arange(400).reshape(20, 20) < 100
    values = np.where(mask, 3.0, -2.0)
    assert score_map(values, mask).mass_accuracy == 1
    assert score_map(-values, mask).mass_accuracy == 0
    assert score_map(-values, mask, sign="absolute").mass_accuracy == pytest.approx(300 / 900)
    assert score_map(values, mask)[-2:] == (3, -2)


@pytest.mark.parametrize(("tolerance", "hit"), [(0, 0), (4.9, 0), (5, 1), (1e9, 1)])
def test_the_pointing_tolerance_is_a_distance(tolerance, hit):
    mask, values = np.zeros((2, 30, 30))
    mask[10, 10] = values[13, 14] = 1
    assert score_map(values, mask, tolerance=tolerance).pointing == hit


def test_a_plateau_that_merely_touches_the_lesion_does_not_point_at_it(disc):
    values = np.ones((48, 48))
    values[0, 0] = 0
    assert score_map(values, disc((20, 20), 4)).pointing == 0


@pytest.mark.parametrize("region", ["frame", "field"])
def test_chance_levels_are_what_noise_scores(disc, region):
    field, rng = disc((24, 24), 18), np.random.default_rng(0)
    target = LesionScorer(disc((20, 26), 8), field, 3)
    noise = rng.random((500, 48, 48)) * (field if region == "field" else 1)
    scores = [target.score(values)._asdict() for values in noise]
    for name, level in target.chance(0)[region].items():
        if name != "p_paper":
            margin = 0.06 if name == "pointing" else 0.005
            assert np.mean([s[name] for s in scores]) == pytest.approx(level, abs=margin), name


@pytest.mark.parametrize(
    ("values", "mask", "message"),
    [
        (np.ones((9, 9)), np.zeros((9, 9)), "must mark some"),
        (np.ones((9, 9)), np.ones((9, 9)), "must mark some"),
        (np.full((9, 9), np.nan), np.eye(9), "finite"),
        (np.ones((7, 7)), np.eye(9), "9 × 9, but attribution is 7 × 7"),
        (np.ones((9, 9)), np.arange(81).reshape(9, 9), "several shades"),
    ],
)
def test_score_map_refuses_what_it_cannot_score(values, mask, message):
    with pytest.raises(InputError, match=message):
        score_map(values, mask)


def test_the_field_keeps_a_dark_scar_and_drops_burnt_in_text(disc):
    retina = disc((112, 112), 100, 224)
    image = (retina & ~disc((100, 90), 20, 224)) * 0.5 + 0.005
    image[212:220, 4:24] = 1
    field = find_field(image[..., None])
    assert not (field & ~retina).any()
    assert field[ndimage.binary_erosion(retina, iterations=4)].all()


@pytest.mark.parametrize("kind", ["noise", "black", "spot"])
def test_an_image_without_a_surround_is_all_field(disc, kind):
    image = {
        "noise": np.random.default_rng(0).random((48, 48)),
        "black": np.zeros((48, 48)),
        "spot": disc((20, 20), 6) * 1.0,
    }[kind]
    assert find_field(image[..., None]).all()
