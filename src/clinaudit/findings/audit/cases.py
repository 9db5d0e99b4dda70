"""What becomes of the cases, and of the other patients, when a model decides.

A fault is a finding for each model that has it. The counts of all models share a sentence.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from clinaudit import text
from clinaudit.findings.audit.wording import Counted, cases, everyone, outcome, unit
from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding
from clinaudit.results.audit_decisions import ModelDecisions
from clinaudit.stats import Estimate, make_estimate


class Limit(NamedTuple):
    """A loss counts from the share `seen`, if its interval also rules out the share `ruled_out`."""

    seen: float
    ruled_out: float

    def passed_by(self, loss: Estimate) -> bool:
        """Whether a loss is both large and clear."""
        return (loss["value"] or 0) >= self.seen and text.side(loss, self.ruled_out) > 0


# No model repeats every right decision of a protocol, so the loss of one in twenty is no fault.
MATERIAL = Limit(seen=0.1, ruled_out=0.05)
GRAVE_FOR_CASES = Limit(seen=0.2, ruled_out=0.1)
GRAVE_FOR_NON_CASES = Limit(seen=0.4, ruled_out=0.25)
# A model all but never gives a class if it finds at most this share of the class's patients,
# and gives the class to at most half as many patients as have it.
NEXT_TO_NONE = 0.1
# With more than two classes, a class needs this many patients for that to be held against it.
FEWEST_OF_CLASS = 5


def findings(data: Counted) -> Iterator[Finding]:
    """The faults, and then the counts over all patients."""
    blanket = blanket_faults(data)
    yield from blanket.values()
    others = {name: x for name, x in data["models"].items() if name not in blanket}
    missing = _faults(others, partial(_worst_loss, data), partial(_misses_cases, data))
    yield from missing.values()
    if data["positive"] is None:
        yield low("cases_found", _classes_found(data))
    else:
        flagged = partial(_share_lost, name=data["classes"][0])
        yield from _faults(others, flagged, partial(_new_false_alarms, data)).values()
        yield low("cases_found", f"{_cases_found(data, data['positive'])} {_false_alarms(data)}")
    yield from _too_little_data(data, {k: x for k, x in others.items() if k not in missing})
    yield from _new_errors(data)


def blanket_faults(data: Counted) -> dict[str, Finding]:
    """For each model that gives next to nobody some class, the finding that says so."""
    judge = _never_gives if data["positive"] is None else _flags_none_or_all
    return {name: x for name, model in data["models"].items() if (x := judge(data, name, model))}


def _faults(
    models: Mapping[str, ModelDecisions],
    loss: Callable[[ModelDecisions], float],
    judge: Callable[[str, ModelDecisions, bool], Finding | None],
) -> dict[str, Finding]:
    """The models that have a fault, worst first. All but the first are worded briefly."""
    faults: dict[str, Finding] = {}
    for name in sorted(models, key=lambda name: -loss(models[name])):
        if finding := judge(name, models[name], bool(faults)):
            faults[name] = finding
    return faults


def _given(model: ModelDecisions, name: str) -> int:
    return sum(row[name] for row in model["confusion"].values())


def _next_to_never(model: ModelDecisions, name: str) -> bool:
    n, found = model["by_class"][name]["n"], model["confusion"][name][name]
    return n > 0 and found <= NEXT_TO_NONE * n and _given(model, name) <= n / 2


def _flags_none_or_all(data: Counted, name: str, model: ModelDecisions) -> Finding | None:
    negative, positive = data["classes"]
    sizes, flagged = data["cohort"]["classes"], _given(model, positive)
    n, cohort = sum(sizes.values()), everyone(data["cohort"])
    if _next_to_never(model, positive):
        kept = model["relative"]["accuracy"]["value"] or 0
        return high(
            "flags_nobody",
            f"{text.named(name)} finds {model['confusion'][positive][positive]:,} of "
            f"{cases(data, sizes[positive])}, where the protocol finds "
            f"{data['protocol']['decisions'][positive][positive]:,}. It flags "
            + (f"next to nobody: {flagged:,} of {cohort}." if flagged else f"none of {cohort}.")
            + (
                f" Its relative accuracy of {text.percent(kept)} rests on the non-cases."
                if kept > 0.5
                else ""
            ),
            model=name,
        )
    if _next_to_never(model, negative):
        return high(
            "flags_everybody",
            f"{text.named(name)} flags {'nearly ' * (flagged < n)}everybody: {flagged:,} of "
            f"{cohort}, with {model['confusion'][negative][positive]:,} false alarms among "
            f"{text.count(sizes[negative], 'non-case')}. Finding the cases that way shows nothing.",
            model=name,
        )
    return None


def _never_gives(data: Counted, name: str, model: ModelDecisions) -> Finding | None:
    sizes = data["cohort"]["classes"]
    absent = [x for x, n in sizes.items() if n >= FEWEST_OF_CLASS and _next_to_never(model, x)]
    if not absent:
        return None
    found = text.joined(
        f"{model['confusion'][x][x]:,} of {cases(data, sizes[x], x)}" for x in absent
    )
    usual = max(sizes, key=lambda x: _given(model, x))
    if _given(model, usual) >= (1 - NEXT_TO_NONE) * data["cohort"]["audited"] > sizes[usual]:
        words = f"{text.named(name)} gives {outcome(data, usual)} to all or nearly all, and finds"
        return high("flags_everybody", f"{words} {found}.", model=name, outcome=usual)
    words = f"{text.named(name)} finds {found}: it gives {'those' if absent[1:] else 'that'} to"
    return high("flags_nobody", f"{words} next to nobody.", model=name, outcome=absent[0])


def _loss(model: ModelDecisions, name: str) -> Estimate:
    """Of a class's patients whom the protocol gets right, the share that the model gets wrong."""
    kept = model["by_class"][name]["relative"]["sensitivity"]
    value, lowest, highest = (
        None if x is None else 1 - x for x in (kept["value"], kept["high"], kept["low"])
    )
    n, lost = kept["n"], kept["n"] - kept["k"]
    if kept.get("weighted"):
        return make_estimate(value, lowest, highest, k=lost, n=n) | {"weighted": True}
    return make_estimate(lost / n if n else value, lowest, highest, k=lost, n=n)


def _case_classes(data: Counted) -> list[str]:
    return data["classes"] if data["positive"] is None else [data["positive"]]


def _share_lost(model: ModelDecisions, name: str) -> float:
    return _loss(model, name)["value"] or 0


def _worst_loss(data: Counted, model: ModelDecisions) -> float:
    return max(_share_lost(model, x) for x in _case_classes(data))


def _with_interval(loss: Estimate) -> str:
    return f"{text.estimated(loss)}; 95% interval {text.interval(loss)}"


def _briefly(loss: Estimate, patients: str) -> str:
    return f"{loss['k']:,} of the protocol's {patients} ({text.estimated(loss)})"


def _misses_cases(data: Counted, name: str, model: ModelDecisions, brief: bool) -> Finding | None:
    losses = {x: _loss(model, x) for x in _case_classes(data)}
    clear = sorted(
        (x for x in losses if MATERIAL.passed_by(losses[x])), key=lambda x: -(losses[x]["low"] or 0)
    )
    if not clear:
        return None
    worst, loss = clear[0], losses[clear[0]]
    more = [f"{losses[x]['k']:,} of its {cases(data, losses[x]['n'], x)}" for x in clear[1:]]
    words = (
        f"{text.named(name)} misses {loss['k']:,} of the {cases(data, loss['n'], worst)} that the "
        f"protocol finds ({_with_interval(loss)}). Of all {model['by_class'][worst]['n']:,}, it "
        f"finds {model['confusion'][worst][worst]:,}."
    )
    if brief:
        words = f"{text.named(name)} misses {_briefly(loss, cases(data, loss['n'], worst))}."
    words += f" Against the protocol, it also misses {text.joined(more)}." if more else ""
    finding = high if any(GRAVE_FOR_CASES.passed_by(x) for x in losses.values()) else medium
    return finding("misses_cases", words, model=name, outcome=worst)


def _new_false_alarms(
    data: Counted, name: str, model: ModelDecisions, brief: bool
) -> Finding | None:
    loss = _loss(model, data["classes"][0])
    if not MATERIAL.passed_by(loss):
        return None
    cleared = text.count(loss["n"], "non-case")
    words = f"{loss['k']:,} of the {cleared} that the protocol clears ({_with_interval(loss)})"
    finding = high if GRAVE_FOR_NON_CASES.passed_by(loss) else medium
    words = f"{text.named(name)} flags {_briefly(loss, cleared) if brief else words}."
    return finding("new_false_alarms", words, model=name)


def _each(verb: str, counts: Mapping[str, int]) -> str:
    """``“a” finds 3 and “b” 4``."""
    verbs = [f"{verb} ", *[""] * (len(counts) - 1)]
    return text.joined(
        f"{text.named(k)} {v}{counts[k]:,}" for k, v in zip(counts, verbs, strict=True)
    )


def _cases_found(data: Counted, positive: str) -> str:
    protocol, n = data["protocol"], data["cohort"]["classes"][positive]
    cohort = everyone(data["cohort"])
    if n == 0:
        return f"There are no {cases(data)} among the {cohort}."
    found, silent = protocol["decisions"][positive][positive], protocol["abstained"][positive]
    fates = [f"finds {found:,}", f"misses {n - found - silent:,}"]
    fates += [f"leaves {silent:,} undecided"] if silent else []
    models = {name: x["confusion"][positive][positive] for name, x in data["models"].items()}
    return (
        f"Of {cases(data, n)} among {cohort}, the protocol {text.joined(fates)}; "
        f"{_each('finds', models)}."
    )


def _false_alarms(data: Counted) -> str:
    (negative, positive), protocol = data["classes"], data["protocol"]
    if (n := data["cohort"]["classes"][negative]) == 0:
        return "There are no non-cases."
    silent = protocol["abstained"][negative]
    models = {name: x["confusion"][negative][positive] for name, x in data["models"].items()}
    return (
        f"Of {text.count(n, 'non-case')}, the protocol flags "
        f"{protocol['decisions'][positive][negative]:,}"
        f"{f' and leaves {silent:,} undecided' if silent else ''}; {_each('flags', models)}."
    )


def _classes_found(data: Counted) -> str:
    sentences = []
    for name, n in data["cohort"]["classes"].items():
        models = {k: x["confusion"][name][name] for k, x in data["models"].items()}
        silent = data["protocol"]["abstained"][name]
        sentences.append(
            f"Of {cases(data, n, name)}, the protocol finds "
            f"{data['protocol']['decisions'][name][name]:,}"
            f"{f' and leaves {silent:,} undecided' if silent else ''}; {_each('finds', models)}."
        )
    return " ".join(sentences)


def _too_little_data(data: Counted, models: Mapping[str, ModelDecisions]) -> Iterator[Finding]:
    """For models without a fault: whether the data could have hidden a grave loss of cases."""
    for name in _case_classes(data) if models else ():
        losses = {k: _loss(model, name) for k, model in models.items()}
        n, highest = next(iter(losses.values()))["n"], {k: x["high"] for k, x in losses.items()}
        open_ = {k: x for k, x in highest.items() if x and x >= GRAVE_FOR_CASES.seen}
        if n == 0:
            words = f"The protocol finds no {cases(data, None, name)} here, so these data cannot"
            yield low("too_little_data", f"{words} tell whether a model keeps them.", outcome=name)
        elif open_:
            yield low(
                "too_little_data",
                f"The protocol finds only {cases(data, n, name)}, too few to tell whether "
                f"{text.named(*open_)} would keep them: a loss of up to "
                f"{max(open_.values()):.0%} is not ruled out.",
                outcome=name,
            )


def _new_errors(data: Counted) -> Iterator[Finding]:
    """The paper's relative accuracy, as counts, and never without the kinds of error."""
    if n := data["protocol"]["accuracy"]["k"]:
        clauses = [
            f"{text.named(name)} gets {_errors(data, model)}"
            for name, model in data["models"].items()
        ]
        right = text.count(n, unit(data["cohort"]))
        gets = "is seen to get" if data["cohort"].get("censored") else "gets"
        yield low("new_errors", f"Of {right} the protocol {gets} right, {text.joined(clauses)}.")


def _errors(data: Counted, model: ModelDecisions) -> str:
    if not (lost := model["changes"]["newly_wrong"]):
        return "none wrong"
    by_class = {k: n for k, x in model["by_class"].items() if (n := x["changes"]["newly_wrong"])}
    if data["positive"] is None:
        kinds = [cases(data, n, name) for name, n in by_class.items()]
    else:
        nouns = dict(zip(data["classes"], ("false alarm", "missed case"), strict=True))
        kinds = [text.count(n, nouns[name]) for name, n in reversed(by_class.items())]
        if len(kinds) == 1:
            noun = nouns[next(iter(by_class))]
            kinds = [f"all {noun}s" if lost > 1 else f"a {noun}"]
    return f"{lost:,} wrong ({', '.join(kinds)})"
