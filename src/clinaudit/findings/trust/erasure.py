"""Whether each model needs the lesion and, where it does not, what it needs instead."""

from collections.abc import Iterator

from clinaudit.findings.finding import high, low, medium
from clinaudit.findings.trust.wording import REASONS, subject
from clinaudit.results import Finding
from clinaudit.results.trust import Erasure, TrustData
from clinaudit.text import count, joined, percent, phrase, share, side

# If shams turn this share of calls, erasure itself upsets the model.
_UPSET = 0.5
# A region is needed if erasing it turns this share of calls more than the shams do.
_NEEDED = 0.25


def findings(data: TrustData) -> Iterator[Finding]:
    """One finding for each model that was tested, and one for all that were not."""
    for name, model in data["models"].items():
        if "erasure" in model:
            yield _verdict(name, model["erasure"])
    if untested := [name for name, model in data["models"].items() if "erasure" not in model]:
        whether = "the model needs" if len(untested) == 1 else "the models need"
        yield low(
            "erasure_not_run",
            f"Whether {whether} the lesion is unanswered. That takes erasing it and asking again, "
            "which the audit does when it is given the model itself (--model). The figures here "
            "describe heat maps alone, which can miss a lesion that a model needs, or mark one "
            "that it does not.",
        )


def _verdict(name: str, test: Erasure) -> Finding:
    who, figures = subject(name), _figures(test)
    if test["verdict"] == "relies":
        return low("needs_lesion", f"{who} needs the lesion. {figures}", model=name)
    if test["verdict"] == "partly":
        text = f"{who} needs the lesion only in part. {figures}{_outer_region(test)}"
        return medium("lesion_partly_needed", text, model=name)
    if (test["sham_flips"]["value"] or 0) >= _UPSET and side(test["sham_flips"], _UPSET / 2) > 0:
        text = (
            f"{who} turns negative when healthy tissue is erased too, so the test cannot show "
            f"that it needs the lesion. {figures} Calls that so small a change undoes are fragile."
        )
        return medium("upset_by_erasure", text, model=name)
    if test["verdict"] == "too_few":
        text = f"{who} was tested on too few images to tell whether it needs the lesion. {figures}"
        return low("too_few_erased", text, model=name)
    text = f"{who} shows no sign of needing the lesion. {figures}{_instead(test)}"
    return high("lesion_not_needed", text, model=name)


def _figures(test: Erasure) -> str:
    flips, untested = test["flips"], test["untested"]
    reasons = joined(f"{REASONS[reason]} ({n:,})" for reason, n in untested.items())
    if not flips["n"]:
        return f"No lesion could be erased: {reasons or 'it gets no diseased image right'}."
    left = count(sum(untested.values()), "more right call")
    return (
        f"With the lesion erased, {share(flips)} of its right calls turn negative, against "
        f"{percent(test['sham_flips']['value'])} when a healthy patch of the same size is erased. "
        f"Its probability falls by {phrase(test['drop'], 'number')} more than for such a patch."
        + (f" {left} could not be tested: {reasons}." if untested else "")
    )


def _needs(test: Erasure, region: str) -> bool:
    flips, shams = test["regions"][region], test["sham_flips"]["value"] or 0
    return side(flips, shams) > 0 and (flips["value"] or 0) - shams >= _NEEDED


def _outer_region(test: Erasure) -> str:
    """The border, or the corners if they account for nearly as much. Both spare the lesion."""
    corners, border = (test["regions"][region]["value"] or 0 for region in ("corners", "border"))
    for region in ("corners", "border") if corners >= 0.8 * border else ("border", "corners"):
        if _needs(test, region):
            return (
                f" Erasing the {region} of the picture turns {share(test['regions'][region])}: "
                "look there for a tag, burnt-in text or the camera's frame."
            )
    return ""


def _instead(test: Erasure) -> str:
    field = test["regions"]["field"]
    if outer := _outer_region(test):
        return outer
    if _needs(test, "field"):
        return (
            f" Erasing all the detail inside the field of view turns {share(field)}, so it uses "
            "something there: a shortcut, true signs beyond the outline, or a trace of the fill."
        )
    if not all(region["n"] for region in test["regions"].values()):
        return " It may use a shortcut, or true signs beyond the outline."
    return (
        " Its calls also outlast erasing the corners, the border or all the detail in the field of "
        "view. It may read the overall colour or brightness, or have several signs to go by."
    )
