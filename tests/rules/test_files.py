import json
import random
import re

import jsonschema
import pytest
from ruamel.yaml import YAML

from clinaudit.errors import InputError
from clinaudit.rules import load_protocol, parse_protocol
from clinaudit.rules.checking.analysis import check_protocol
from clinaudit.rules.language.schema import ProtocolFile

EXAMPLES = ["diabetes", "ast_alt", "tsh", "framingham", "news2"]
RULE = "rules: [{if: A > 1, then: x}]\n"
SCORE = "rules: [{if: S > 1, then: x}]\nscores: {S: {items: [%s]}}"


@pytest.fixture(scope="module")
def schema(cli):
    return json.loads(cli("example", "schema").stdout)


def test_the_published_schema_is_current(schema, tmp_path):
    current = {"$schema": schema["$schema"]} | ProtocolFile.model_json_schema()
    fresh = tmp_path / "protocol.schema.json"
    fresh.write_text(json.dumps(current, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    assert schema == current, f"Copy {fresh} to src/clinaudit/examples."


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_are_valid_sourced_sound_and_can_be_saved(name, schema, cli, tmp_path):
    text = cli("example", name).stdout
    rules = parse_protocol(text)
    rules.save(tmp_path / "copy.yaml")
    for written in (text, rules.to_yaml()):
        jsonschema.validate(YAML(typ="safe", pure=True).load(written), schema)
    assert rules.source
    assert check_protocol(rules).passed
    assert load_protocol(tmp_path / "copy.yaml") == rules


def test_the_schema_catches_a_misspelt_key(schema):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"format": 1, "rules": [{"if": "A > 1", "than": 1}]}, schema)


def test_an_unknown_example_suggests_one(cli):
    assert "Did you mean 'framingham'?" in cli("example", "framingam", code=2).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rules:\n- if: A > 1\n  then: x\n- if: A >\n  then: y", "line 5: cannot read 'A >'"),
        ("rules:\n- if: A > 1\n  than: x", "line 4: 'than' .* Did you mean 'then'"),
        ("rules:\n- if: A > 1\n  then:", "line 4: .* is not a label"),
        ("rules:\n- if: A > 1\n  if: B > 1\n  then: x", "line 4: not valid YAML .*duplicate"),
        ("rules:\n- if: `a b` > 1\n  then: x", "line 3: not valid YAML"),
        ("rules:\n- if: ! (A > 1)\n  then: x", "line 3"),
        ("name: Empty", "has no 'rules'"),
        (RULE + "features: {A: {formula: B + 1}, B: {formula: A}}", "depends on itself"),
        (RULE + "features: {A: {formula: a * 18}}", "depends on itself"),
        (RULE + "features: {A: {formula: B}, a: {unit: g}}", "declared twice"),
        ('rules: [{if: A > 1 or A == "high", then: x}]', "both as a number and as a category"),
        (SCORE % "{feature: A, cuts: [1, 2], points: [0, 1]}", "line 3: .* needs 3 numbers"),
        (SCORE % "{feature: A, cuts: [2, 1], points: [0, 1, 2]}", "must rise"),
        (SCORE % "{feature: A, categories: [a, [b, A]], points: [0, 1]}", "in two bands"),
        (SCORE % "{feature: A, points: 1}", "either 'cuts' or 'categories'"),
        (SCORE % "{if: S > 1, points: 1}", "used before it is defined"),
        (SCORE % "{if: A > 1, points: 1}" + "\neligible: S > 0", "not in 'eligible'"),
    ],
)
def test_faults_are_named_with_their_line(protocol, text, message):
    with pytest.raises(InputError, match=message):
        protocol(text)


def test_a_newer_format_is_refused():
    with pytest.raises(InputError, match="Upgrade clinaudit"):
        parse_protocol("format: 2\n" + RULE)


def chain(depth, operations=1):
    steps = (f"F{i}: {{formula: F{i + 1}{' + 1' * operations}}}" for i in range(depth))
    return f"rules: [{{if: F0 > 1, then: x}}]\nfeatures: {{{', '.join(steps)}}}"


PAST_THE_LIMITS = {
    "256,000 bytes": RULE + "# padding\n" * 30_000,
    "30 levels": "rules: [{if: " + "(" * 4000 + "A > 1" + ")" * 4000 + ", then: x}]",
    "limit of 30": "rules: [{if: " + "not " * 2000 + "A > 1, then: x}]",
    "deeper": "rules: " + "[" * 50_000,
    "10,000 characters": "rules: [{if: " + "A > 1 or " * 2000 + "A > 1, then: x}]",
    "100 arithmetic": "rules: [{if: " + "A + " * 101 + "A > 1, then: x}]",
    "at most 1000": "rules:\n" + "- {if: A > 1, then: x}\n" * 1001,
    "at most 200": SCORE % ("{if: A > 1, points: 1}," * 201),
    "at most 6": SCORE % ("{points: 1, by: [" + "{if: A > 1}," * 7 + "]}"),
    "6 deep": chain(7),
    "aliases": "a: &a [1, 1]\nb: &b [*a, *a]\n" + RULE,
}


@pytest.mark.parametrize("message", PAST_THE_LIMITS)
def test_limits_are_stated(protocol, message):
    with pytest.raises(InputError, match=message) as caught:
        protocol(PAST_THE_LIMITS[message])
    assert len(str(caught.value)) < 400


@pytest.mark.parametrize(
    "text",
    [
        chain(6, operations=100),
        "rules: [{if: "
        + "(F6 > 1 or (F6 > 2 and " * 15
        + "F6 + " * 99
        + "1 > 1"
        + "))" * 15
        + ", then: x}]",
    ],
    ids=["formulas", "conditions"],
)
def test_the_deepest_protocols_allowed_still_run(protocol, text):
    rules = protocol(text)
    assert list(rules.explain({"f6": [5]}).outcome) == ["x"]
    assert check_protocol(rules).passed
    assert parse_protocol(rules.to_yaml()).hash == rules.hash


def test_damaged_files_give_only_our_own_errors():
    sound = """\
format: 1
ordered: true
eligible: A > 0
features: { A: { unit: g , missing: [ 0 ] } , R: { formula: A / B } }
scores: { S: { labels: { 0: low } , items: [ { feature: R , cuts: [ 1 ] , points: [ 0 , 1 ] } ,
  { by: [ { feature: C , categories: [ 1 , [ 2 , 3 ] ] } ] , points: [ 1 , 2 ] } ] } }
rules: [ { name: n , if: S > 1 , then: x } ]
otherwise: y
"""
    tokens = sound.replace("\n", " \n ").split(" ")
    values = ["~", "[]", "{}", "true", ".nan", ".inf", "-1", "1e400", "9" * 400, "2020-01-01"]
    values += ["''", "A", "S", "R", "[[1]]", "{1: 2}", "? x", "<<:", "1.5"]
    rng, loaded = random.Random(0), 0
    for _ in range(400):
        damaged, position = list(tokens), rng.randrange(len(tokens))
        damaged[position] = rng.choice(values) + ":" * tokens[position].endswith(":")
        try:
            rules = parse_protocol(" ".join(damaged).replace("\n ", "\n"))
            rules.explain({name: [1, 2, None] for name in rules.columns})
            check_protocol(rules).to_html()
        except InputError:
            continue
        loaded += 1
        assert parse_protocol(rules.to_yaml()).hash == rules.hash
    assert loaded > 20


def test_outcomes_stay_as_they_were_written(protocol):
    rules = protocol("rules: [{if: A > 1, then: no}, {if: A < 0, then: 1.0}]\notherwise: off")
    assert rules.outcomes == parse_protocol(rules.to_yaml()).outcomes == ["no", "1", "off"]


def test_the_hash_follows_meaning_and_not_wording(protocol):
    plain = protocol("rules: [{if: BMI >= 30, then: yes}]")
    dressed = "name: N\nfeatures: {BMI: {unit: u}}\nrules: [{name: R, if: 30.0 ≤ bmi, then: YES}]"
    assert protocol(dressed).hash == plain.hash
    # Stored results are matched on it, so it may never change.
    assert plain.hash == "7af24e436958981110fdf86d296b96237eae8e84c5d1b28fcd3ad811f4c90482"
    others = [
        "rules: [{if: BMI > 30, then: yes}]",
        "rules: [{if: BMI >= 30, then: no}]",
        "rules: [{if: BMI >= 30, then: yes}]\notherwise: no",
        "rules: [{if: BMI >= 30, then: yes}]\neligible: Age > 1",
        "rules: [{if: BMI >= 30, then: yes}]\nfeatures: {BMI: {missing: [0]}}",
    ]
    assert len({plain.hash, *(protocol(text).hash for text in others)}) == 6


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "---\n\n" + text.replace("\n", "  \n\n").replace("-\n", "-"),
        lambda text: re.sub(r"(format|then): (\d)", r'\1: "\2"', text),
        lambda text: text.replace(">= ", "≥\u00a0").replace(" and ", " AND "),
    ],
)
def test_resaved_files_mean_the_same(examples, tmp_path, save):
    (tmp_path / "p.yaml").write_bytes(
        save((examples / "diabetes.yaml").read_text("utf-8")).encode()
    )
    assert load_protocol(tmp_path / "p.yaml").hash == load_protocol(examples / "diabetes.yaml").hash


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format: 1\nrules: [" + "1," * 120_000 + "]", "limit of 30,000 keys and values"),
        ("format: 1\nname:\N{NO-BREAK SPACE}Pasted\nrules: []", "Line 2 has a no-break space"),
    ],
    ids=["many values", "no-break space"],
)
def test_the_cause_of_an_unreadable_file_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_protocol(text)
