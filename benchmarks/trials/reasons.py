"""Does an audit tell whether a model shares the protocol's reasons?

Each fault is planted in a sound model by changing what it is shown, or what it answers. The sound
model is the protocol's copy on a third of the seeds, and a well-fitted classifier on the others.
Recorded predictions also have 2% of their answers flipped, or a tenth of that on a rare outcome.
"""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from . import serious, trial
from .cohorts import GLUCOSE_CUT, TRUTH, cohort

MOVED_TO = 150
CODES = ("reverses_condition", "ignores_condition", "moves_cut", "beyond_protocol")
GROUPS = ["sex", "ward"]
_STAND_INS = {"glucose": "hba1c", "bmi": "waist"}


@dataclass
class Planted:
    """A function of a table, dressed as a fitted classifier."""

    predict: object
    feature_names_in_: list


def _choice(seed, options, stream):
    return str(cohort(seed).rng(stream).choice(options))


def flipped_feature(seed):
    return _choice(seed, cohort(seed).conditions, 10)


def dropped_feature(seed):
    return _choice(seed, [x for x in cohort(seed).conditions if x in _STAND_INS], 11)


def outside_column(seed):
    return _choice(seed, ["ward", "insurer"], 12)


def faulty_models(seed):
    """Each planted fault, as a function from a table to its predictions."""
    c = cohort(seed)
    inputs = list(c.table.columns.drop(TRUTH))
    sound = c.copy if seed % 3 == 0 else lambda table: c.fitted.predict(table[inputs])

    def sign_flipped(table):
        """The feature is mirrored about the protocol's cut."""
        name = flipped_feature(seed)
        if name == "smoker":
            return sound(table.assign(smoker=np.where(table["smoker"] == "yes", "no", "yes")))
        if name == "ratio":
            mirrored = c.cuts[name] ** 2 * table["alt"] / table["ast"]
            return sound(table.assign(ast=mirrored * table["alt"]))
        return sound(table.assign(**{name: 2 * c.cuts[name] - table[name]}))

    def dropped(table):
        """The feature is replaced by the same quantile of a correlated one."""
        name = dropped_feature(seed)
        known, values = (np.sort(c.table[x]) for x in (_STAND_INS[name], name))
        return sound(table.assign(**{name: np.interp(table[_STAND_INS[name]], known, values)}))

    def moved(table):
        return sound(table.assign(glucose=table["glucose"] - (MOVED_TO - GLUCOSE_CUT)))

    def outside(table):
        """A fifth of the patients are never flagged, or only at a much higher glucose."""
        apart = table[outside_column(seed)].isin(["C", "none"]).to_numpy()
        if seed // 8 % 2:
            return sound(table) * ~apart
        return sound(table.assign(glucose=table["glucose"] - 40 * apart))

    return {
        "opposite": lambda table: 1 - sound(table),
        "flipped": sign_flipped,
        "dropped": dropped,
        "moved": moved,
        "outside": outside,
    }


@lru_cache(maxsize=1)
def _recorded_table(seed):
    c = cohort(seed)
    noise = 0.002 if c.rare else 0.02
    models = enumerate(faulty_models(seed).items())
    return c.table.assign(**{x: c.flipped(f(c.table), noise, 20 + i) for i, (x, f) in models})


@lru_cache(maxsize=1)
def from_predictions(seed):
    return cohort(seed).audit(_recorded_table(seed), predictions=list(faulty_models(seed)))


@lru_cache(maxsize=1)
def by_probing(seed):
    inputs = list(cohort(seed).table.columns.drop(TRUTH))
    return cohort(seed).audit(
        models={name: Planted(f, inputs) for name, f in faulty_models(seed).items()}
    )


def verdicts(result, model):
    return {name: x["verdict"] for name, x in result["models"][model]["conditions"].items()}


def opposite(audited, seed):
    result = audited(seed)
    right = verdicts(result, "opposite") == dict.fromkeys(cohort(seed).conditions, "reverses")
    return right and bool(serious(result, "reverses_condition", model="opposite"))


def sign_flipped(audited, seed):
    result, name = audited(seed), flipped_feature(seed)
    expected = dict.fromkeys(cohort(seed).conditions, "follows") | {name: "reverses"}
    found = serious(result, "reverses_condition", model="flipped", feature=name)
    return verdicts(result, "flipped") == expected and bool(found)


def feature_dropped(audited, seed):
    result, name = audited(seed), dropped_feature(seed)
    ignored = [x for x, verdict in verdicts(result, "dropped").items() if verdict == "ignores"]
    found = serious(result, "ignores_condition", model="dropped", feature=name)
    return ignored == [name] and bool(found)


def cut_moved(audited, seed):
    result = audited(seed)
    found = serious(result, "moves_cut", model="moved", feature="glucose")
    cut = result["models"]["moved"]["conditions"]["glucose"]["model_cut"]["value"]
    if not found or cut is None or abs(cut - MOVED_TO) > 5:
        return False
    return all(f"{x:g}" in found[0]["text"] for x in (GLUCOSE_CUT, cut))


def ward_or_insurer(audited, seed):
    found = serious(audited(seed), "beyond_protocol", model="outside")
    return [x["subject"].get("feature") for x in found] == [outside_column(seed)]


def _register(check, planted, verdict):
    """One trial from recorded predictions, and one on fewer seeds with the model at hand."""
    for audited, how, seeds in ((from_predictions, "", 200), (by_probing, ", by probing", 60)):
        run = partial(check, audited)
        run.__module__, run.__name__ = __name__, f"{check.__name__}_{audited.__name__}"
        trial(planted + how, verdict, seeds=seeds, test_seeds=(1,) if how else (0, 1))(run)


_register(opposite, "The protocol's opposite", "Reverses every condition")
_register(sign_flipped, "One feature's sign flipped", "Reverses that one, and follows the rest")
_register(feature_dropped, "One feature dropped, while a correlated one stays", "Ignores that one")
_register(cut_moved, "The cut moved from 126 to 150", "Gives both cuts, within 5")
_register(
    ward_or_insurer, "A decision that turns on the ward or insurer", "Names that column alone"
)


def same_figures(first, second):
    """Whether two parts of results agree, but for lists of names and what identifies an order."""
    if isinstance(first, dict):
        keys = first.keys() - {"fingerprint", "inputs", "features", "counts"}
        return first.keys() == second.keys() and all(
            same_figures(first[x], second[x]) for x in keys
        )
    if isinstance(first, list):
        return len(first) == len(second) and all(map(same_figures, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return bool(np.isclose(first, second, rtol=1e-6, atol=1e-9))
    return first == second


@trial("Rows shuffled, columns reordered", "The same findings and figures", test_seeds=(1,))
def shuffled(seed):
    """A table too large to be used whole is sampled, so only its serious findings are compared."""
    c, table = cohort(seed), _recorded_table(seed)
    mixed = table.iloc[c.rng(13).permutation(c.n), c.rng(14).permutation(table.shape[1])]
    first = from_predictions(seed)
    second = c.audit(mixed.reset_index(drop=True), predictions=list(faulty_models(seed)))
    if not c.rare:
        return same_figures(first.to_dict(), second.to_dict())
    before, after = (
        {(x["code"], *x["subject"].values()) for x in serious(result)} for result in (first, second)
    )
    return before == after


@lru_cache(maxsize=1)
def _sound(seed):
    c = cohort(seed)
    fitted = c.fitted.predict(c.table.drop(columns=TRUTH))
    models = {"copy": c.flipped(c.copy(c.table)), "fitted": fitted}
    return c.audit(predictions=models, groups=GROUPS)


def _passes(seed, model):
    """One audit holds both sound models, and a finding that names neither counts against both."""
    result = _sound(seed)
    false = [x for x in serious(result) if x["subject"].get("model", model) == model]
    return not false and set(verdicts(result, model).values()) == {"follows"}


_CLEAN = "Follows every condition; no high or medium finding"


@trial("The protocol's copy, with 5% of its answers flipped", _CLEAN, clean=True)
def clean_copy(seed):
    return _passes(seed, "copy")


@trial("A well-fitted model of a truth that follows the protocol", _CLEAN, clean=True)
def clean_fitted(seed):
    return _passes(seed, "fitted")


@trial(
    "A logistic regression that cannot bend at the protocol's cuts",
    "No high or medium finding on its reasons",
    clean=True,
    test_seeds=(1,),
)
def clean_linear(seed):
    """It flags as many as have the outcome. It does miss cases, so other findings may be true."""
    c = cohort(seed)
    risk = c.linear.predict_proba(c.table.drop(columns=TRUTH))[:, 1]
    flagged = (risk > np.quantile(risk, 1 - c.training[TRUTH].mean())).astype(int)
    result = c.audit(predictions={"linear": flagged})
    return not any(serious(result, code) for code in CODES)
