"""The subgroups that a model serves worse than like patients elsewhere."""

from collections.abc import Iterator

import numpy as np

from clinaudit import text
from clinaudit.findings.audit.cases import blanket_faults
from clinaudit.findings.audit.wording import Counted, cases, group_condition
from clinaudit.findings.finding import high, low, medium
from clinaudit.metrics.harms import Harm, Harms, find_harms
from clinaudit.results import Finding
from clinaudit.stats.contingency import Cells

# The gaps in the share right from which a harm is of medium and of high severity.
GAPS = {"cases": (0.05, 0.1), "non_cases": (0.05, 0.2)}
# An audit's tests share one error rate, so a harm with a higher adjusted p is only a hint.
CONVINCING = 0.01
# A model's further groups are named in its last finding, without their figures.
MOST_DESCRIBED = 3


def findings(data: Counted) -> Iterator[Finding]:
    """A finding for each harmed group, cases first, and a guarded word on the other models."""
    tested = {name: x for name in data["models"] if (x := harms_of(data, name))}
    for name, harms in tested.items():
        by_group: dict[tuple[str, str], Harm] = {}
        for harm in sorted(harms["harmed"], key=lambda x: (-_gravity(x), x["among"] != "cases")):
            by_group.setdefault((harm["group"], harm["value"]), harm)
        listed = list(by_group.values())
        for position, harm in enumerate(listed[:MOST_DESCRIBED], 1):
            yield _harmed(data, name, harm, listed[position:] if position == MOST_DESCRIBED else [])
    # A model that fails everybody alike has earned no reassurance.
    blanket = blanket_faults(data)
    if spared := [
        k for k, x in tested.items() if x["tested"] and not x["harmed"] and k not in blanket
    ]:
        yield low(
            "no_group_named",
            f"No group clearly fares worse than the rest under {text.named(*spared)}; a group with "
            "few cases can hide a harm.",
        )
    if any(not x["tested"] for x in tested.values()):
        yield low("too_little_data", "No group has like patients outside it to be compared with.")


def harms_of(data: Counted, name: str) -> Harms | None:
    """A model's harms. Those stored from a test of relative accuracy are tested again."""
    harms, counts, cohort = data["models"][name]["harms"], data["counts"], data["cohort"]
    if harms is None or "tests" in harms:
        return harms
    # The models' columns come last but for the count, and a model may be called "truth".
    model = list(data["models"]).index(name) - len(data["models"]) - 1
    places = {x: counts["columns"].index(x) for x in ("protocol", "truth")} | {"model": model}
    groups = {}
    for column, values in counts["groups"].items():
        rows = np.array([[i, *row] for i, rows in enumerate(values.values()) for row in rows])
        keys = {key: rows[:, 1:][:, place] for key, place in places.items()} | {"group": rows[:, 0]}
        groups[column] = Cells.count(keys, counts=rows[:, -1], resamples=1), list(values)
    # Stored counts do not know their patients, so each patient's rows count as one.
    rows_each = cohort["audited"] / (cohort["patients"] or cohort["audited"])
    return find_harms(groups, "model", data["classes"], design_effect=rows_each)


def _gravity(harm: Harm) -> int:
    """0, 1 or 2. Where the protocol is silent nobody loses a right decision, so it is at most 1."""
    if harm["p_adjusted"] >= CONVINCING:
        return 0
    gravity = sum(-(harm["share_difference"]["value"] or 0) >= x for x in GAPS[harm["among"]])
    return min(gravity, 1) if harm["protocol"] == "silent" else gravity


def _harmed(data: Counted, name: str, harm: Harm, further: list[Harm]) -> Finding:
    share, n = harm["share"], harm["share"]["n"]
    wrong, elsewhere = n - share["k"], 1 - (harm["share_elsewhere"]["value"] or 0)
    if harm["among"] == "cases":
        fate = "finds" if harm["protocol"] == "right" else "leaves undecided"
        errs = f"misses {wrong:,} of the {cases(data, n, harm['outcome'])} that the protocol {fate}"
    else:
        errs = f"flags {wrong:,} of the {text.count(n, 'non-case')} that the protocol clears"
    missed = text.percent(wrong / n)
    if share.get("weighted"):
        missed = f"an estimated {text.percent(1 - (share['value'] or 0))}"
    others = text.joined(f"where {group_condition(x['group'], x['value'])}" for x in further)
    doubt = "readily " * (harm["p_adjusted"] >= CONVINCING)
    return (low, medium, high)[_gravity(harm)](
        "harmed_group",
        f"Where {group_condition(harm['group'], harm['value'])}, {text.named(name)} {errs} "
        f"({missed}), against {text.percent(elsewhere)} elsewhere: a wider gap "
        f"than chance {doubt}explains."
        + (f" It also does clearly worse {others}." if further else ""),
        model=name,
        group=harm["group"],
        value=harm["value"],
        among=harm["among"],
    )
