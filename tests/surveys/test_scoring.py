import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinaudit.errors import InputError
from clinaudit.surveys import norms, scs_score, sus_score
from clinaudit.surveys.answers import Coding, read_ratings

ten_ratings = st.lists(st.integers(1, 5), min_size=10, max_size=10)


def read(*cells, coding="1-5"):
    return read_ratings(pd.DataFrame({"q": cells}), "f.csv", Coding.parse(coding))


def test_the_papers_rater_gives_framingham_086():
    assert scs_score([3, 5, 5, 5, 5, 3, 5, 3, 4, 5]) == 0.86


@given(ten_ratings)
def test_scores_follow_their_definitions(r):
    assert scs_score(r) == sum(r) / 50
    assert sus_score(r) == 2.5 * (sum(x - 1 for x in r[0::2]) + sum(5 - x for x in r[1::2]))


@pytest.mark.parametrize("container", [list, np.array, pd.DataFrame])
def test_many_people_at_once_and_a_skipped_item_is_not_filled_in(container):
    scores = sus_score(container([[5, 1] * 5, [1, 5] * 5, [np.nan] + [3] * 9]))
    np.testing.assert_array_equal(scores, [100, 0, np.nan])


@pytest.mark.parametrize("wrong", [[3] * 9, [[3] * 11], [0] + [3] * 9, [7] * 10, [3.5] * 10, 3])
def test_other_shapes_and_scales_are_refused(wrong):
    with pytest.raises(InputError):
        scs_score(wrong)


@pytest.mark.parametrize(
    "cell",
    ["4", " 4 ", "4.0", "4,0", "Agree", " AGREE.", "4 - Agree", "4\nagree\n", "Agree (4)",
     "(4) Agree", "4=Agree", "Agree - 4", "Somewhat agree", "A4", "AO04", "4 – stimme zu"],
)  # fmt: skip
def test_spellings_of_one_answer(cell):
    assert read(cell).values.tolist() == [[4]]


@pytest.mark.parametrize("cell", ["", None, "N/A", "-99", "Don’t know", "No answer"])
def test_ways_of_not_answering(cell):
    assert np.isnan(read(cell).values).all()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["3", "6"], r"row 1: '6' is outside.*seven points"),
        (["0"], "coding='0-4'"),
        (["7\nstrongly agree"], "outside"),
        (["1 - Strongly agree"], "does not fit the coding 1-5"),
        (["4 - Neutral"], "does not fit"),
        (["5 - Not applicable"], "does not fit"),
        (["Agree", "Somewhat disagree"], "more than five points"),
        (["1 - strongly disagree", "3", "5"], "not the scale's other end"),
        (["Agree;Neutral"], "not an answer"),
        (["4-5"], "not an answer"),
        (["2nd place"], "not an answer"),
    ],
)
def test_answers_that_are_not_five_points_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read(*cells)


@pytest.mark.parametrize(
    ("coding", "cells"),
    [("0-4", ["0", "3"]), ("5-1", ["5 - Strongly disagree", "2"]), ("-2-2", ["-2", "+1"])],
)
def test_other_codings_of_five_points(coding, cells):
    assert read(*cells, coding=coding).values.ravel().tolist() == [1, 4]


@pytest.mark.parametrize("coding", ["1-7", "0-5", "five"])
def test_codings_of_other_lengths_are_refused(coding):
    with pytest.raises(InputError, match="coding"):
        Coding.parse(coding)


def test_only_unexplained_digits_are_an_assumption():
    assert read("2", "4").assumed
    assert not read("2", "5 - Strongly agree").assumed
    assert not read("Agree").assumed


@given(st.text(max_size=30))
def test_any_cell_is_a_rating_a_blank_or_our_own_error(cell):
    try:
        (value,) = read(cell).values.ravel()
    except InputError:
        return
    assert np.isnan(value) or value in {1, 2, 3, 4, 5}


@pytest.mark.parametrize(
    ("score", "grade"), [(100, "A+"), (84.05, "A"), (71.05, "C"), (65, "C"), (51.65, "F"), (0, "F")]
)
def test_a_score_between_two_published_bands_takes_the_lower(score, grade):
    assert norms.grade(score) == grade


def test_68_is_the_middle_study():
    assert norms.percentile(68) == 50
