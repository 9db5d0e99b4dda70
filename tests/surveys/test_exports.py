"""Each tool's layout, filled with the same synthetic answers, gives the same scores."""

import numpy as np
import pandas as pd
import pytest

from clinaudit.errors import InputError
from clinaudit.surveys import survey
from clinaudit.surveys.scales import CHOICES, SCS, SUS

STATEMENTS = [item.statement for item in SCS.items]
USABILITY = [item.statement for item in SUS.items]
NAMES = [f"scs_{n}" for n in range(1, 11)]


def words(ratings):
    return [[CHOICES[rating - 1] for rating in row] for row in ratings]


def check(result, ratings, tool=None, **left_out):
    assert result.cases["score"].dropna().tolist() == list(ratings.sum(axis=1) / 50)
    assert result["mapping"][0]["tool"] == tool
    counts = result["groups"]["all"]["left_out"]
    assert {reason: n for reason, n in counts.items() if n} == left_out


def test_google_forms_with_shuffled_numbered_and_reworded_questions(write, ratings):
    header = [f"{n}.  {s} ".replace("did not", "didn’t") for n, s in enumerate(STATEMENTS, 1)]
    header[1] = (
        "Rate it, but not in haste [I understood the AI's explanations in the context of my work]"
    )
    rows = [["1/2/2025", *row[::-1]] for row in words(ratings)]
    check(survey(write(rows, ["Timestamp", *header[::-1]]), scale="scs"), ratings, "Google Forms")


def test_microsoft_forms_workbook(tmp_path, ratings):
    table = pd.DataFrame(words(ratings), columns=[s.replace(" ", "\xa0") for s in STATEMENTS])
    for name in ["Name", "Email", "Completion time", "Start time", "ID"]:
        table.insert(0, name, range(len(table)))
    table.to_excel(tmp_path / "forms.xlsx", index=False)
    check(survey(tmp_path / "forms.xlsx", scale="scs"), ratings, "Microsoft Forms")


@pytest.mark.parametrize("json_row", [True, False])
@pytest.mark.parametrize(("yes", "no", "preview"), [("True", "False", "Survey Preview"), (1, 0, 1)])
def test_qualtrics_leaves_out_previews_and_unfinished(write, ratings, json_row, yes, no, preview):
    header = ["StartDate", "Status", "Finished", "ResponseId", *(f"Q7_{n}" for n in range(3, 13))]
    rows = [["Start Date", "Response Type", "Finished", "Response ID"]]
    rows[0] += [f"How far do you agree? - {statement}" for statement in STATEMENTS]
    rows += [[f'{{"ImportId":"{name}"}}' for name in header]] * json_row
    rows += [["2025-01-02", 0, yes, "R_1", *row] for row in ratings]
    rows += [
        ["2025-01-02", preview, yes, "R_2", *[5] * 10],
        ["2025-01-02", 0, no, "R_3", *[1] * 10],
    ]
    result = survey(write(rows, header), scale="scs")
    check(result, ratings, "Qualtrics", preview=1, unfinished=1)


def test_a_retyped_qualtrics_header_still_marks_previews(write, ratings):
    rows = [["anonymous", *row] for row in ratings] + [["Preview", *[5] * 10]]
    path = write(rows, ["Distribution Channel", *NAMES])
    check(survey(path, scale="scs"), ratings, "Qualtrics", preview=1)


def test_limesurvey_pairs_the_systems_on_a_row(write, ratings):
    columns = [f"{system}[SQ{n:03}]" for system in ("G1", "G10") for n in range(1, 11)]
    rows = [[1, "2025-01-02", "", *row, *[5] * 10] for row in ratings] + [[2, "", "", *[1] * 20]]
    path = write(rows, ["id", "submitdate", "G1HELP", *columns])
    found, named = survey(path, scale="scs"), survey(path, scale="scs", systems={"Old": "g1"})
    assert list(found["groups"]) == ["G1", "G10"]
    assert found["comparisons"][0]["paired"]
    assert "numbers alone" in " ".join(found["warnings"])
    assert named["groups"]["Old"] == found["groups"]["G1"]
    assert named["groups"]["Old"]["score"]["value"] == pytest.approx(ratings.mean() / 5)
    assert named["groups"]["Old"]["left_out"]["unfinished"] == 1


def test_two_worded_copies_on_a_row_are_named_by_what_precedes_them(write, ratings):
    header = [f"{system} [{s}]" for system in ("Tree", "Forest") for s in STATEMENTS]
    result = survey(write(np.hstack([ratings, 6 - ratings]), header), scale="scs")
    means = {name: group["score"]["value"] for name, group in result["groups"].items()}
    assert means == pytest.approx({"Tree": ratings.mean() / 5, "Forest": (6 - ratings.mean()) / 5})


def redcap(write, codes, choices, status=2):
    names = [f"opinion_{letter}" for letter in "abcdefghij"]
    fields = [[name, s, choices] for name, s in zip(names, STATEMENTS, strict=True)]
    columns = ["Variable / Field Name", "Field Label", "Choices, Calculations, OR Slider Labels"]
    rows = [[1, 0, *row, status] for row in codes] + [[2, 2, *codes[0], 0]]
    export = write(rows, ["record_id", "intake_complete", *names, "opinion_complete"])
    return survey(export, scale="scs", dictionary=write(fields, columns, "dictionary.csv"))


def test_redcap_codes_come_from_the_dictionary(write, ratings):
    from_zero = " | ".join(f"{code}, {label}" for code, label in enumerate(CHOICES))
    check(redcap(write, ratings - 1, from_zero), ratings, "REDCap", unfinished=1)
    falling = "1, Strongly agree | 2, 4 | 3, 3 | 4, 2 | 5, Strongly disagree | 9, Not applicable"
    check(redcap(write, 6 - ratings, falling), ratings, "REDCap", unfinished=1)


def test_redcap_faults(write, ratings):
    with pytest.raises(InputError, match="7 choices"):
        redcap(write, ratings, " | ".join(f"{n}, {n}" for n in range(1, 8)))
    five = " | ".join(f"{n}, {n}" for n in range(1, 6))
    with pytest.raises(InputError, match="not among the dictionary's choices"):
        redcap(write, ratings + 1, five)
    with pytest.raises(InputError, match="13 not marked as finished"):
        redcap(write, ratings, five, status=0)


def test_the_toolkits_system_column_makes_the_groups(write):
    header = [*(f"Question {n}" for n in range(1, 11)), "System"]
    path = write([[5, 1] * 5 + ["B"], [3] * 10 + ["A"], [3] * 10 + ["a "]], header, sep=";")
    groups = survey(path, scale="sus")["groups"]
    assert [(name, g["n"], g["score"]["value"]) for name, g in groups.items()] == [
        ("A", 2, 50),
        ("B", 1, 100),
    ]


def test_incomplete_responses_are_counted_and_left_out(write, ratings):
    rows = [[1, *row] for row in ratings] + [[2, "", *[5] * 9], [3, *[""] * 10]]
    check(survey(write(rows, ["id", *NAMES]), scale="scs"), ratings, incomplete=1, blank=1)


@pytest.mark.parametrize(
    "untidy",
    [
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.upper().replace(",", " , "),
        lambda text: text.replace("\n", "\n,,,,,,,,,\n"),
        lambda text: "Ward survey, spring\n\n" + text,
    ],
    ids=["semicolons", "tabs", "windows", "case and spaces", "empty rows", "title"],
)
@pytest.mark.parametrize("spelling", [words, list], ids=["words", "digits"])
def test_an_untidy_file_gives_the_same_scores(write, ratings, untidy, spelling):
    path = write(spelling(ratings), NAMES)
    path.write_bytes(untidy(path.read_text()).encode())
    check(survey(path, scale="scs"), ratings)


def test_items_can_be_given_by_how_they_start(write, ratings):
    path = write(ratings, [f"{n}. Eine übersetzte Frage, die lang ist" for n in range(1, 11)])
    with pytest.raises(InputError, match="`items`"):
        survey(path, scale="scs")
    check(survey(path, scale="scs", items=[f"{n}." for n in range(1, 11)]), ratings)


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        (USABILITY, {}, "scale='sus'"),
        (USABILITY, {"items": USABILITY}, "scale='sus'"),
        ([f"sus_{n}" for n in range(1, 11)], {}, "scale='sus'"),
        (STATEMENTS, {"items": STATEMENTS[::-1]}, "worded like item 10"),
        ([s.replace("did not need s", "did need s") for s in STATEMENTS], {}, "like item 4"),
        (NAMES, {"items": NAMES[:9]}, "9 columns"),
        (NAMES, {"items": [*NAMES[:9], "scs_2"]}, "two items"),
        (NAMES, {"systems": {"A": "q"}}, "picks 0"),
        (NAMES, {"by": "ward"}, "no column 'ward'"),
    ],
)
def test_the_wrong_columns_are_never_scored(write, ratings, header, options, message):
    with pytest.raises(InputError, match=message):
        survey(write(ratings, header), scale="scs", **options)


def test_ten_items_of_a_longer_questionnaire_are_not_taken_for_ours(write):
    with pytest.raises(InputError, match="does not hold"):
        survey(write([[3] * 12], [f"q{n}" for n in range(1, 13)]), scale="sus")


def test_a_positively_worded_sus_is_not_reversed_in_silence(write):
    header = [*USABILITY[:5], "I thought there was a lot of consistency in this system."]
    header += USABILITY[6:]
    path = write([[4] * 10] * 5, header)
    with pytest.raises(InputError, match="like item 6"):
        survey(path, scale="sus")
    warnings = " ".join(survey(path, scale="sus", items=header)["warnings"])
    assert "not worded as in the System Usability Scale: 6" in warnings
    assert "both the positive and the negative" in warnings
    assert "codes start at 0" in warnings


def test_pooled_files_and_missing_groups_are_made_known(write, ratings):
    rows = [[ward, *row] for ward, row in zip(["A", "B", ""] * 4, ratings, strict=True)]
    files = [write(rows, ["ward", *NAMES], name) for name in ("before.csv", "after.csv")]
    assert list(survey(files, scale="scs")["groups"]) == ["before", "after"]
    pooled = survey(files, scale="scs", by="ward")
    assert {name: g["n"] for name, g in pooled["groups"].items()} == {
        "A": 8,
        "B": 8,
        "(missing)": 8,
    }
    assert "pooled" in pooled["warnings"][0]


def test_one_person_cannot_count_twice(write):
    path = write([["Ab", *[3] * 10], ["ab ", *[4] * 10], ["Cy", *[5] * 10]], ["who", *NAMES])
    group = survey(path, scale="scs", respondent="who")["groups"]["all"]
    assert (group["n"], group["responses"]) == (2, 3)
    assert group["score"]["value"] == pytest.approx((0.7 + 1) / 2)


@pytest.mark.parametrize("column", ["Status", "Response Type"])
@pytest.mark.parametrize(
    ("genuine", "others"),
    [
        (
            ["IP Address", "Imported", "Offline"],
            ["Imported Spam", "Offline Survey Preview", "Survey Preview Spam", "Survey Test"],
        ),
        ([0, 4, 16], [12, 17, 9, 40]),
    ],
)
def test_qualtrics_statuses_by_label_or_code(write, ratings, column, genuine, others):
    rows = [[status, "True", "R", *row] for status, row in zip(genuine * 4, ratings, strict=True)]
    rows += [[status, "True", "R", *[5] * 10] for status in others]
    path = write(rows, [column, "Finished", "ResponseId", *NAMES])
    check(survey(path, scale="scs"), ratings, "Qualtrics", preview=4)


@pytest.mark.parametrize(
    "legend", [["", *["-"] * 10], ["name", *["1-5"] * 10], ["", *["score"] * 10]]
)
def test_a_row_of_units_is_no_group(write, ratings, legend):
    rows = [[model, *row] for model, row in zip("AB" * 6, ratings, strict=True)]
    clean = survey(write(rows, ["model", *NAMES]), scale="scs", by="model")
    result = survey(write([legend, *rows], ["model", *NAMES]), scale="scs", by="model")
    assert (result["groups"], result["comparisons"]) == (clean["groups"], clean["comparisons"])


def test_someone_who_left_before_naming_the_system_is_counted_in_no_group(write, ratings):
    rows = [["A", *row] for row in ratings] + [["", 4, *[""] * 9]]
    result = survey(write(rows, ["model", *NAMES]), scale="scs", by="model")
    assert (list(result["groups"]), result["ungrouped"]["incomplete"]) == (["A"], 1)
    assert "Left out: 1 response (1 with an item skipped)" in result.summary()


def test_another_encoding_and_a_code_for_no_answer(cli, cli_json, write, ratings):
    rows = [["Médecine", *row] for row in ratings] + [["Médecine", 9, *[5] * 9]]
    command = ["survey", write(rows, ["ward", *NAMES], encoding="cp1252"), "--scale", "scs"]
    command += ["--by", "ward", "--encoding", "cp1252"]
    assert "--missing 9" in cli(*command, code=2).stderr
    group = cli_json(*command, "--missing", 9)["groups"]["Médecine"]
    assert (group["n"], group["left_out"]["incomplete"]) == (12, 1)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("form", ["scs", "opinion"])
@pytest.mark.parametrize("respell", [str, lambda name: name.replace("_", " ").title()])
def test_a_rearranged_redcap_export_keeps_its_own_status(write, ratings, order, form, respell):
    header = ["record_id", "intake_complete", *NAMES, f"{form}_complete"]
    rows = [[1, 0, *row, 2] for row in ratings] + [[2, 2, *ratings[0], 0]]
    export = write([row[::order] for row in rows], list(map(respell, header))[::order])
    check(survey(export, scale="scs"), ratings, "REDCap", unfinished=1)


def test_a_question_that_ends_in_complete_is_no_status(write, ratings):
    export = write([[*row, "no"] for row in ratings], [*NAMES, "Training complete"])
    check(survey(export, scale="scs"), ratings)


def test_respondents_are_told_apart_as_patients_are(write):
    who = ["1.1", "1.10", "007", "7", "NA", "NA"]
    path = write([[name, *[3] * 10] for name in who], ["who", *NAMES])
    assert survey(path, scale="scs", respondent="who")["groups"]["all"]["n"] == 6


def test_two_files_are_paired_by_their_respondents(write, ratings):
    rows = [[f"{n}.10", *row] for n, row in enumerate(np.minimum(ratings, 4))]
    better = [[f" {who}", *np.add(row, 1)] for who, *row in rows[::-1]]
    files = [write(x, ["who", *NAMES], name) for x, name in ((better, "b.csv"), (rows, "a.csv"))]
    [pair] = survey(files, scale="scs", respondent="who")["comparisons"]
    assert (pair["paired"], pair["n"]) == (True, [12, 12])
    assert pair["difference"]["value"] == pytest.approx(10 / 50)


def test_a_bad_seed_is_refused(write, ratings):
    with pytest.raises(InputError, match="`random_state` must be a whole number"):
        survey(write(ratings, NAMES), scale="scs", random_state=-1)
