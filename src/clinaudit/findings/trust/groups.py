"""Whether a site, a camera or another group predicts a model's calls."""

from collections.abc import Iterator

from clinaudit.findings.finding import low, medium
from clinaudit.findings.trust.wording import subject
from clinaudit.results import Finding
from clinaudit.results.trust import GroupCalls, TrustData
from clinaudit.stats import holm
from clinaudit.text import named, p_value, percent, share

_ALPHA = 0.01
# The gap between two groups' shares of positive calls that matters.
_GAP = 0.2
# A group stands in for something if it leaves at most this share of the errors of a blind guess.
_LEFT = 0.25
_LEAST_IMAGES = 5
_IMAGES = {"diseased": "diseased images", "other": "images without the disease"}


def findings(data: TrustData) -> Iterator[Finding]:
    """For a model that needs the lesion, a gap between groups is no sign of a shortcut."""
    for name, model in data["models"].items():
        groupings = model.get("group_calls", {})
        relies = "erasure" in model and model["erasure"]["verdict"] == "relies"
        adjusted = holm([own["p"] or 1 for own in groupings.values()])
        for (column, calls), p in zip(groupings.items(), adjusted, strict=True):
            text = _beyond_label(column, calls, p) if p < _ALPHA else None
            if text := text or (None if relies else _with_label(column, calls)):
                make = low if relies else medium
                yield make("group_predicts_calls", f"{subject(name)} {text}", model=name, by=column)


def _beyond_label(column: str, calls: GroupCalls, p: float) -> str | None:
    gaps = []
    for truth, images in _IMAGES.items():
        shares = {group: own[truth] for group, own in calls["called"].items()}
        levels = {g: x["value"] or 0 for g, x in shares.items() if x["n"] >= _LEAST_IMAGES}
        if levels:
            most, least = max(levels, key=levels.__getitem__), min(levels, key=levels.__getitem__)
            text = (
                f"makes calls that {named(column)} predicts, beyond the disease itself. Among "
                f"{images}, it says positive in {share(shares[most])} of {named(most)} and "
                f"{share(shares[least])} of {named(least)} (p {p_value(p)})."
            )
            gaps.append((levels[most] - levels[least], text))
    gap, text = max(gaps, default=(0, ""))
    return text if gap >= _GAP else None


def _with_label(column: str, calls: GroupCalls) -> str | None:
    """Where each group has one label, no test can part the group from the disease."""
    labels = [(own["diseased"]["n"], own["other"]["n"]) for own in calls["called"].values()]
    positives = [sum(x.get("k", 0) for x in own.values()) for own in calls["called"].values()]
    answers = [(k, sum(n) - k) for k, n in zip(positives, labels, strict=True)]
    guessed = [_guessed(counts) for counts in (answers, labels)]
    if None in guessed:
        return None
    return (
        f"makes calls that {named(column)} alone predicts in {percent(guessed[0])} of the images, "
        f"as it does {percent(guessed[1])} of the true labels. So its accuracy here cannot show "
        f"whether it reads the disease or {named(column)}. Audit both labels within each group."
    )


def _guessed(counts: list[tuple[float, float]]) -> float | None:
    """The share that each group's majority gets right, if that is far better than a blind guess."""
    total = sum(map(sum, counts))
    errors, blind = sum(map(min, counts)), min(map(sum, zip(*counts, strict=True)), default=0)
    enough = blind >= _LEAST_IMAGES and total >= _LEAST_IMAGES * len(counts)
    return 1 - errors / total if enough and errors <= _LEFT * blind else None
