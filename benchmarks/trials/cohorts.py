"""Synthetic cohorts whose truth follows a protocol, and models of them, for the planted trials.

The seed sets everything. The protocol's kind is `KINDS[seed % 4]`; every fifth seed has a 2%
outcome among 20,000 patients, and the others 10% to 30% among 2,000. Every protocol tests
`glucose >= 126`. `hba1c` and `waist` are correlated with glucose and BMI and cause nothing.
`sex`, `ward` and `insurer` are independent of everything.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from clinaudit import audit, parse_protocol
from clinaudit.adherence.explanations import surrogates

KINDS = ("rules", "ordered", "score", "formula")
TRUTH = "outcome"
GLUCOSE_CUT = 126
MEASUREMENTS = ["glucose", "hba1c", "bmi", "waist", "age", "sbp", "ast", "alt"]

# The features that each kind of protocol tests.
CONDITIONS = {
    "rules": ["glucose", "bmi"],
    "ordered": ["glucose", "bmi", "age", "smoker"],
    "score": ["glucose", "bmi", "age", "sbp"],
    "formula": ["glucose", "ratio"],
}
_PROTOCOLS = {
    # It abstains between its two rules.
    "rules": """
rules:
  - {{name: High, if: glucose >= 126 and bmi >= {bmi}, then: 1}}
  - {{name: Low, if: glucose < 110, then: 0}}
""",
    "ordered": """
ordered: true
rules:
  - {{name: Young, if: age < {age}, then: 0}}
  - {{name: Normal glucose, if: glucose < 126, then: 0}}
  - {{name: Heavy or smoking, if: bmi >= {bmi} or smoker == "yes", then: 1}}
otherwise: 0
""",
    "score": """
scores:
  points:
    items:
      - {{if: glucose >= 126, points: 2}}
      - {{if: bmi >= {bmi}, points: 1}}
      - {{if: age >= {age}, points: 1}}
      - {{if: sbp >= {sbp}, points: 1}}
rules:
  - {{name: High, if: points >= 3, then: 1}}
  - {{name: Low, if: points < 3, then: 0}}
""",
    "formula": """
features:
  ratio: {{formula: ast / alt}}
rules:
  - {{name: High, if: glucose >= 126 and ratio >= {ratio}, then: 1}}
otherwise: 0
""",
}


def draw_patients(n, rng):
    """Measurements that share a common factor, rounded as a laboratory would, and categories."""
    common = rng.normal(size=n)

    def like(other, correlation):
        return correlation * other + np.sqrt(1 - correlation**2) * rng.normal(size=n)

    glucose, bmi, age, sbp, alt = (like(common, r) for r in (0.6, 0.6, 0.5, 0.5, 0.4))
    return pd.DataFrame(
        {
            "glucose": np.exp(4.78 + 0.22 * glucose).round(),
            "hba1c": (5.9 + 0.7 * like(glucose, 0.75)).round(1),
            "bmi": np.exp(3.37 + 0.18 * bmi).round(1),
            "waist": (96 + 12 * like(bmi, 0.75)).round(),
            "age": (56 + 13 * age).clip(18, 95).round(),
            "sbp": (132 + 17 * sbp).round(),
            "ast": np.exp(3.4 + 0.45 * like(alt, 0.6)).round(),
            "alt": np.exp(3.4 + 0.45 * alt).round(),
            "smoker": np.where(like(common, 0.2) > 0.67, "yes", "no"),
            "sex": rng.choice(["female", "male"], n),
            "ward": rng.choice(list("ABCDE"), n),
            "insurer": rng.choice(["private", "public", "none"], n, p=[0.35, 0.45, 0.2]),
        }
    )


def _measured(table, name):
    return (table["ast"] / table["alt"] if name == "ratio" else table[name]).to_numpy()


def _items(kind, cuts, table):
    """Whether each patient meets each condition, worked out apart from the product."""
    return {
        x: (table[x] == "yes").to_numpy() if x == "smoker" else _measured(table, x) >= cuts[x]
        for x in CONDITIONS[kind]
    }


def _flags(kind, items):
    if kind == "ordered":
        return items["age"] & items["glucose"] & (items["bmi"] | items["smoker"])
    if kind == "score":
        return 2 * items["glucose"] + 1 * items["bmi"] + items["age"] + items["sbp"] >= 3
    return np.all(list(items.values()), axis=0)


@dataclass(frozen=True)
class Cohort:
    """One seed's patients, protocol and well-fitted models. Get it from `cohort`.

    `table` is shared between trials, so add columns with `assign`.
    """

    seed: int
    kind: str
    rare: bool
    cuts: dict

    @property
    def n(self):
        return 20_000 if self.rare else 2_000

    @property
    def conditions(self):
        return CONDITIONS[self.kind]

    @cached_property
    def protocol(self):
        rules = _PROTOCOLS[self.kind].format(**self.cuts)
        return parse_protocol(f"format: 1\nname: Synthetic {self.kind}{rules}")

    @cached_property
    def table(self):
        return self.draw(self.n, self.rng(1))

    def rng(self, stream):
        """A generator of this seed. Streams below 10 are this module's."""
        return np.random.default_rng([self.seed, stream])

    def draw(self, n, rng):
        """Fresh patients with their outcomes, from the same population."""
        table = draw_patients(n, rng)
        return table.assign(**{TRUTH: (rng.random(n) < self.true_risk(table)).astype(int)})

    def true_risk(self, table):
        return np.where(self.copy(table), 0.9, 0.002 if self.rare else 0.03)

    def copy(self, table):
        """The protocol as a model: 1 where it says 1, and 0 where it says 0 or abstains."""
        return _flags(self.kind, _items(self.kind, self.cuts, table)).astype(int)

    def flipped(self, predictions, share=0.05, stream=2):
        """Predictions with a random share of them reversed."""
        return predictions ^ (self.rng(stream).random(len(predictions)) < share)

    @cached_property
    def training(self):
        return self.draw(self.n, self.rng(3))

    @cached_property
    def fitted(self):
        """A well-fitted classifier of whole tables, trained on other patients.

        It is boosted trees or, as often, a logistic regression that has the protocol's conditions
        among its terms. Both also take every measurement, whether it matters or not.
        """
        if self.seed // 4 % 2:
            model = HistGradientBoostingClassifier(
                learning_rate=0.3, max_iter=15, max_depth=4, max_bins=127, early_stopping=False
            )
            # On a rare outcome, the first steps overshoot without a penalty.
            return self._fit(model.set_params(l2_regularization=5, random_state=0), items=False)
        return self._fit(LogisticRegression(solver="newton-cholesky"), items=True)

    @cached_property
    def linear(self):
        """A logistic regression on the measurements alone, which cannot bend at a cut."""
        return self._fit(LogisticRegression(solver="newton-cholesky"), items=False)

    def _fit(self, model, *, items):
        def terms(table):
            columns = [_measured(table, x) for x in (*MEASUREMENTS, "ratio")]
            met = _items(self.kind, self.cuts, table).values() if items else ()
            return np.column_stack([*columns, (table["smoker"] == "yes").to_numpy(), *met])

        steps = make_pipeline(FunctionTransformer(terms), StandardScaler(), model)
        return steps.fit(self.training.drop(columns=TRUTH), self.training[TRUTH])

    def audit(self, table=None, **options):
        """Audit a table, by default its own, with `predictions={name: values}` or the like."""
        defaults = {"protocol": self.protocol, "truth": TRUTH}
        return quick_audit(self.table if table is None else table, **defaults | options)


@lru_cache(maxsize=2)
def cohort(seed):
    """The cohort of a seed. Its protocol's other cuts are set to give the prevalence drawn."""
    kind, rare, rng = KINDS[seed % 4], seed % 5 == 4, np.random.default_rng([seed, 0])
    share, sample = 0.02 if rare else rng.uniform(0.1, 0.3), draw_patients(4000, rng)
    names = [x for x in CONDITIONS[kind] if x not in ("glucose", "smoker")]
    digits = {"bmi": 1, "ratio": 2}
    # The lowest quantile leaves every condition some patients to decide.
    levels = np.linspace(0.35, 0.995, 130)
    steps = {x: np.quantile(_measured(sample, x), levels).round(digits.get(x, 0)) for x in names}
    choices = [
        {"glucose": GLUCOSE_CUT} | {x: float(steps[x][i]) for x in names}
        for i in range(len(levels))
    ]
    numbers = {x: sample[x] for x in sample}
    shares = np.array([_flags(kind, _items(kind, cuts, numbers)).mean() for cuts in choices])
    return Cohort(seed, kind, rare, choices[np.abs(shares - share).argmin()])


def quick_audit(table, **options):
    """`audit` with two refits and two shuffles of each surrogate, on which no verdict rests."""
    with patch.multiple(surrogates, REFITS=2, SHUFFLES=2):
        return audit(table, **options)
