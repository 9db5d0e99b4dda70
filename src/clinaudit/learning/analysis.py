"""The cross-validated study of training with a protocol."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator

from clinaudit.cohort.follow_up import FollowUp, settle_follow_up, wants_follow_up
from clinaudit.cohort.outcome_words import Label, outcome_words
from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.files import StrPath, sha256
from clinaudit.learning.cohort import Cohort
from clinaudit.learning.cross_validation import evaluate_folds, make_blocks
from clinaudit.learning.design import Design
from clinaudit.learning.figures import alpha_figures, explanation_figures
from clinaudit.learning.folds import make_folds
from clinaudit.learning.learners import train_model
from clinaudit.learning.recommendation import recommend
from clinaudit.learning.result import StudyResult
from clinaudit.learning.surrogates import ROBUSTNESS_FOLDS, ROBUSTNESS_ROWS
from clinaudit.parallel import map_tasks, progress
from clinaudit.results.study import AlphaFigures, StudyData
from clinaudit.rules import RuleSet, load_protocol
from clinaudit.rules.language.mapping import OutcomeMap
from clinaudit.stats import proportion_of
from clinaudit.tables import MissingValues, Table, find_column, match_column, open_table
from clinaudit.tables.durations import Duration
from clinaudit.tables.markers import Markers


def study(
    data: object,
    *,
    protocol: StrPath | RuleSet,
    truth: str | None = None,
    time: str | Sequence[str] | None = None,
    event: str | None = None,
    horizon: Duration | None = None,
    competing: Label | Sequence[Label] | None = None,
    date_order: str | None = None,
    time_unit: str | None = None,
    positive: object = None,
    labels: Mapping[Label, str] | None = None,
    threshold: float | None = None,
    alphas: Iterable[float] | None = None,
    leaves: Iterable[int] | None = None,
    integrated_alpha: float | None = None,
    folds: int = 10,
    repeats: int = 10,
    estimator: str | BaseEstimator = "network",
    patient: str | None = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    tolerance: float = 0.01,
    device: str = "cpu",
    sheet: str | None = None,
    encoding: str | None = None,
    missing: MissingValues = None,
    outcome_map: OutcomeMap | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    random_state: int = 0,
) -> StudyResult:
    """Train models that give weight 1 + α to the rows a protocol gets right, and test them.

    The defaults are the design of Sirocchi et al. (2024). Figures are means over the test folds,
    with Nadeau and Bengio's intervals and tests. Imputing, encoding and scaling are learnt inside
    each training fold; the protocol sees raw values.

    Parameters
    ----------
    data : path, or a pandas, Polars or Arrow table
        The patients. Rows without a true outcome are counted and left out.
    protocol : path or RuleSet
        The protocol whose right answers the models should keep.
    truth : str, optional
        The column of true outcomes.
    time, event, horizon, competing, date_order, time_unit : optional
        A time to an event in place of `truth`, as in `audit`. Patients censored before the horizon
        are left out, and the others carry an audit's weights in training and in testing.
    positive : label, optional
        The positive outcome; not needed for 0/1 or true/false. Among more than two outcomes, it
        is set against the rest.
    labels : dict, optional
        Words for the outcomes, such as `{1: "diabetes"}`; by default the protocol's.
    threshold : float, optional
        The risk at or above which a model flags a patient, by default 0.5. The final model keeps
        it. A rare outcome needs a lower one.
    alphas : list of float, optional
        The extra weights to try, by default 0 to 4 by 0.5. The baseline, 0, is always added.
    leaves : list of int, optional
        The sizes of the rule sets that summarise each model, by default 2 to 12. An empty list
        skips them.
    integrated_alpha : float, optional
        The α whose rules are compared with those of α = 0; by default the one nearest to 1.5.
    folds : int, default 10
        The folds of each stratified cross-validation.
    repeats : int, default 10
        How many cross-validations to run.
    estimator : str or classifier, default "network"
        `"network"`, `"logistic"`, `"forest"`, `"boosting"`, or any scikit-learn classifier that
        takes sample weights and gives probabilities.
    patient : str, optional
        The column that identifies patients. All rows of a patient stay in one fold.
    features : list of str, optional
        The only columns to train on. By default all are used, except those that look like
        identifiers or predictions.
    exclude : list of str, optional
        Columns never to train on.
    tolerance : float, default 0.01
        The accuracy, and the balanced accuracy, that the recommended α may cost.
    device : str, default "cpu"
        Where the networks train: `"cpu"`, `"cuda"` or `"cuda:N"`.
    sheet : str, optional
        The sheet of a workbook.
    encoding : str, optional
        The encoding of `data`, such as `cp1252`, if it is not UTF-8.
    missing : str or list of str, optional
        Cells to read as missing in every column, such as `UNK` or `-99`.
    outcome_map : dict, optional
        What the protocol's outcomes mean in the truth's labels: `{"poor": 1, "fair": "abstain"}`.
    jobs : int, default 1
        Local processes to spread the folds over; -1 for one a core. It changes no figure.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then run the folds.
    random_state : int, default 0
        Seed of the folds and of the models.

    Returns
    -------
    StudyResult
        The figures at each α and a recommended α, unless no model finds cases. Its `final_model`
        trains on all the rows.

    Raises
    ------
    InputError
        Before any training, if a class has fewer rows than folds, the protocol covers nobody or
        reads the truth, an α is negative, or the estimator takes no sample weights.

    Examples
    --------
    >>> from clinaudit.rules import parse_protocol
    >>> protocol = parse_protocol("format: 1\\nrules: [{if: BMI >= 30, then: 1}]")
    >>> data = {"BMI": [22, 24, 27, 28, 31, 35] * 5, "ill": [0, 0, 0, 1, 1, 1] * 5}
    >>> result = study(data, protocol=protocol, truth="ill", estimator="logistic", repeats=1)
    >>> float(result.trade.loc[1.5, "kept"])
    10.0
    """
    is_timed = wants_follow_up(truth, time, event, horizon, competing)
    design = Design(
        alphas=alphas,
        integrated_alpha=integrated_alpha,
        leaves=leaves,
        folds=folds,
        repeats=repeats,
        estimator=estimator,
        threshold=threshold,
        tolerance=tolerance,
        device=device,
        seed=random_state,
    )
    rules = load_protocol(protocol).mapped(outcome_map)
    markers = Markers.of(missing).texts
    table = open_table(data, sheet=sheet, encoding=encoding, missing=markers)
    follow_up: FollowUp | None = None
    doubts: list[str] = []
    if is_timed:
        assert time is not None and event is not None and horizon is not None
        event = find_column(table.columns, event, role=option("event"), source=table.name)
        columns = _time_columns(table, time)
        follow_up, doubts = settle_follow_up(
            table, columns, event, horizon, competing, positive, date_order, time_unit
        )
    cohort = Cohort(
        table,
        rules,
        truth=follow_up or str(truth),
        positive=positive,
        patient=patient,
        features=features,
        exclude=exclude,
    )
    names, seed = cohort.classes.names, design.seed
    binary = cohort.classes.positive is not None
    if threshold is not None and not binary:
        raise InputError(
            f"{option('threshold')} needs two outcomes, and there are {listing(names)}. Set one "
            f"against the rest with {option('positive')}."
        )
    words = outcome_words(cohort.classes, rules.labels, labels or {})
    splits = make_folds(
        cohort.truth, names, cohort.patients, folds=design.folds, repeats=design.repeats, seed=seed
    )
    task, blocks = partial(evaluate_folds, cohort, design), make_blocks(splits, cohort, design)
    done = chain.from_iterable(map_tasks(task, blocks, jobs=jobs, scheduler=scheduler))
    results = list(progress(done, "Training and testing", len(splits)))
    entries = alpha_figures(results, cohort, design)
    files = {} if isinstance(protocol, RuleSet) else {Path(protocol).name: sha256(protocol)}
    covered = cohort.protocol >= 0
    figures: StudyData = {
        "seed": seed,
        "inputs": table.sha256 | files,
        "truth": cohort.truth_column,
        "classes": list(names),
        "merged": list(cohort.classes.merged),
        "positive": names[1] if binary else None,
        "labels": words,
        "threshold": (design.threshold or 0.5) if binary else None,
        "patient": cohort.patient_column,
        "cohort": {
            "rows": table.n_rows,
            "missing_truth": table.n_rows - len(covered) - cohort.followed.get("censored", 0),
            "analysed": len(covered),
            "patients": cohort.count_patients(),
            "classes": dict(zip(names, np.bincount(cohort.truth).tolist(), strict=True)),
            **cohort.followed,
        },
        "protocol": {
            "name": rules.name,
            "source": rules.source,
            "hash": rules.hash,
            "coverage": proportion_of(covered, "no rows", clusters=cohort.patients, seed=seed),
            "right": int(cohort.right.sum()),
            "wrong": int((covered & ~cohort.right).sum()),
        },
        "features": {
            "used": cohort.features.used,
            "derived": [name for name in cohort.features.used if name not in cohort.clean],
            "left_out": cohort.features.left_out,
        },
        "design": {
            "estimator": design.estimator,
            "folds": design.folds,
            "repeats": design.repeats,
            "integrated_alpha": design.integrated,
            "robustness_rows": min(len(covered), ROBUSTNESS_ROWS),
            "robustness_folds": min(len(splits), ROBUSTNESS_FOLDS),
        },
        "alphas": entries,
        "explanations": explanation_figures(results, cohort, design),
        "recommendation": recommend(entries, design.tolerance),
    }
    if follow_up:
        figures["time_to_event"] = follow_up.describe()
    train = partial(
        train_model,
        clean=cohort.clean,
        rules=cohort.rules,
        targets=cohort.truth,
        labels=cohort.labels,
        right=cohort.right,
        learner=design.learner,
        device=design.device,
        seed=seed,
        threshold=design.threshold,
        missing=markers,
        weights=cohort.weights,
        horizon=follow_up.horizon if follow_up else None,
    )
    cautions = [*doubts, *cohort.cautions, *_never_predicted(entries, names)]
    return StudyResult._build(figures, cautions=cautions, attachments={"train": train})


def _time_columns(table: Table, time: str | Sequence[str]) -> list[str]:
    """One column, or those of the start and the end: a pair, or ``START,END``."""
    names = [time] if isinstance(time, str) else list(time)
    if len(names) == 1 and not match_column(table.columns, names[0]):
        names = names[0].split(",")
    return [find_column(table.columns, x, role=option("time"), source=table.name) for x in names]


def _never_predicted(entries: Sequence[AlphaFigures], names: Sequence[str]) -> Iterator[str]:
    for code, name in enumerate(names):
        alphas = [x["alpha"] for x in entries if all(row[2] != code for row in x["counts"]["rows"])]
        if alphas:
            yield (
                f"At α = {', '.join(f'{alpha:g}' for alpha in alphas)} the model never predicts "
                f"{quoted(name)}. It may have too few such rows to learn from; try another "
                f"{option('estimator')}."
            )
