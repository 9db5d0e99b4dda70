"""The findings of a lesion audit. Erasure leads, since only it shows what a model needs."""

from collections.abc import Iterator

from clinaudit.findings.finding import low
from clinaudit.findings.trust import erasure, groups, maps
from clinaudit.findings.trust.wording import REASONS, subject
from clinaudit.results import Finding
from clinaudit.results.trust import TrustData
from clinaudit.text import count, joined, named, phrase, share

# Of a model's classes, so many are named in a sentence.
_NAMED = 2


def findings(data: TrustData) -> list[Finding]:
    """What each model needs, how well it classifies, and what its maps show."""
    parts = (erasure.findings, groups.findings, _accuracy, _classes, maps.findings, _left_out)
    return [finding for part in parts for finding in part(data)]


def _accuracy(data: TrustData) -> Iterator[Finding]:
    alike: dict[str, list[str]] = {}
    for name, model in data["models"].items():
        counts = model["counts"]
        others = counts["tn"] + counts["fp"]
        flags = f", and wrongly flag{{s}} {counts['fp']:,} of {count(others, 'other')}"
        figures = (
            f"miss{{es}} the disease in {counts['fn']:,} of "
            f"{count(counts['tp'] + counts['fn'], 'diseased image')}{flags if others else ''}: an "
            f"accuracy of {phrase(model['performance']['accuracy'])}."
        )
        alike.setdefault(figures, []).append(name)
    for figures, names in alike.items():
        if len(names) == 1:
            text = f"{subject(*names)} {figures.format(s='s', es='es')}"
            yield low("accuracy", text, model=names[0])
        else:
            yield low("accuracy", f"{subject(*names)} each {figures.format(s='', es='')}")


def _classes(data: TrustData) -> Iterator[Finding]:
    """The other classes that a model most often takes for the disease."""
    for name, model in data["models"].items():
        taken = {
            label: figures["called_positive"]
            for label, figures in model.get("classes", {}).items()
            if label != data["positive"] and figures["called_positive"].get("k")
        }
        if worst := sorted(taken, key=lambda label: -(taken[label]["low"] or 0))[:_NAMED]:
            shares = joined(f"{share(taken[x])} of the images of {named(x)}" for x in worst)
            text = f"{subject(name)} wrongly calls {named(data['positive'])} in {shares}."
            yield low("confuses_classes", text, model=name)


def _left_out(data: TrustData) -> Iterator[Finding]:
    alike: dict[str, list[str]] = {}
    for name, model in data["models"].items():
        if excluded := {r: n for r, n in model["excluded"].items() if r != "misclassified"}:
            reasons = joined(f"{REASONS[reason]} ({n:,})" for reason, n in excluded.items())
            total = count(sum(excluded.values()), "image")
            alike.setdefault(f"{total}, which may differ from the rest: {reasons}", []).append(name)
    for images, names in alike.items():
        yield low("images_left_out", f"{subject(*names)} could not be scored on {images}.")
