"""An edit changes only its own part of the user's file, however that is laid out."""

import re
from itertools import product

import numpy as np
import pytest

from clinaudit import check_protocol
from clinaudit.amending.document import ProtocolText
from clinaudit.amending.draft import Draft
from clinaudit.amending.edits import Addition, Criterion, Cut, Move, Scope
from clinaudit.tables import open_table

LAYOUTS = {
    "block": """# Screening 🩺, in mg/dL
format: 1
name: Screening   # since 2020
rules:
  # The cut of 126 is the WHO's.
  - name: High
    if: glucose >= 126   # not 126.5
    then: 1

  - name: Low
    if: glucose < 100
    then: 0   # reassure
# The end
""",
    "flush, no last newline": "format: 1\nrules:\n- if: glucose >= 126\n  then: 1\n"
    "- then: 0 # a\n  if: glucose < 100",
    "deep, dashes alone": "---\nformat: 1\nrules:\n    -\n        if: 'glucose >= 126'\n"
    '        then: 1\n    -\n        if: "glucose < 100" # a\n        then: 0\n...\n',
    "braces": "format: 1\nrules:\n  - {if: glucose>=126, then: 1} # a\n"
    "  -   { if: 100 > glucose, then: 0 } # b\nname: Last\n",
    "json": '{"format": 1, "name": "J", "rules": [\n {"if": "glucose >= 126", "then": 1},\n'
    ' {"if": "glucose < 100", "then": 0}\n]}',
    "folded": "format: 1\nname: >\n  Long\n  name\nrules:\n  - then: 1\n    if: >- # 126\n"
    "      glucose >= 126\n      or glucose > 900\n  # a\n  - then: 0\n    if: |\n"
    "      glucose < 100\n\n# b\n",
    "wrapped": "format: 1\nrules:\n  - if: glucose >= 126\n      or glucose > 900 # a\n"
    "    then: 1\n  - if: glucose < 100\n    then: 0\n    name:\n",
}
OLD = Criterion("Age (years)", ">=", 50.0, has_gaps=True)
# Each edit, the patients whom it changes, and their new outcome.
EDITS = {
    "move": (Move(Cut("glucose", 126, True), 112.5), "112.5 <= glucose < 126", "1"),
    "rule": (Addition(Scope("1"), OLD), "100 <= glucose < 126 and age >= 50", "1"),
    "lacking": (
        Addition(Scope("0", lacking="glucose"), OLD),
        "glucose != glucose and age >= 50",
        "0",
    ),
    "leave": (Addition(Scope(None, 0), OLD), "glucose >= 126 and age >= 50", "-"),
    "guarded": (Addition(Scope("0"), OLD), "100 <= glucose < 126 and age >= 50", "0"),
    "overrule": (Addition(Scope("0", 0), OLD), "glucose >= 126 and age >= 50", "0"),
    "reverse": (Addition(Scope("1", 1), OLD), "glucose < 100 and age >= 50", "1"),
}


@pytest.mark.parametrize(("layout", "kind"), list(product(LAYOUTS, EDITS)))
def test_an_edit_keeps_the_rest_of_the_file(grid, decisions, tmp_path, layout, kind):
    table = grid(glucose=[90, 100, 112, 113, 126, np.nan], age=[30, 50, np.nan])
    edit, who, outcome = EDITS[kind]
    changed, table = table.eval(who), table.rename(columns={"age": "Age (years)"})
    windows = LAYOUTS[layout].replace("format: 1\n", "format: 1\nordered: true\n")
    for text in (LAYOUTS[layout], windows.replace("\n", "\r\n")):
        (path := tmp_path / "protocol.yaml").write_bytes(text.encode())
        draft = edit.apply(Draft.open(path, "protocol", open_table(table)))
        new = draft.file.headed("A proposal.", "(proposed)").text
        assert (decisions(new, table) == np.where(changed, outcome, decisions(text, table))).all()
        assert check_protocol(draft.rules).passed
        assert re.findall("#.*", new)[1:] == re.findall("#.*", text)
        assert ("\r" in text) == (new.count("\r\n") == new.count("\n"))
        # Only a condition or the name may be rewritten.
        kept = iter(new.splitlines())
        assert all(x in kept for x in text.splitlines() if not re.search("glucose|name", x))


def test_a_moved_cut_changes_nothing_but_its_digits():
    text = LAYOUTS["block"]
    moved = ProtocolText(text).with_threshold(("rules", 0, "if"), 0, 110.0).text
    assert moved == text.replace("glucose >= 126 ", "glucose >= 110 ")


def test_only_the_meant_number_moves_among_equal_ones():
    text = "rules: [{if: x5 >= 5 and 5 * y > -5 and z < 5, then: 1}]"
    file = ProtocolText(text)
    assert (
        "x5 >= 5 and 5 * y > -5 and z < -2," in file.with_threshold(("rules", 0, "if"), 2, -2).text
    )
    assert "x5 >= 7 and 5 * y > -5 and z < 5," in file.with_threshold(("rules", 0, "if"), 0, 7).text


def test_a_proposal_that_is_amended_again_is_marked_once():
    once = ProtocolText(LAYOUTS["block"]).headed("A proposal.", "(proposed)")
    assert "name: Screening (proposed)   # since 2020" in once.text
    assert once.headed("A proposal.", "(proposed)") == once
