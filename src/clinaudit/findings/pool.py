"""The findings of pooled audits: an audit's own from the counts, and the site that differs."""

from collections.abc import Iterator, Mapping

import numpy as np

from clinaudit import text
from clinaudit.findings import withheld
from clinaudit.findings.audit import count_findings
from clinaudit.findings.audit.wording import unit
from clinaudit.findings.figure_names import describe
from clinaudit.findings.finding import high, low, medium
from clinaudit.findings.remedy import applied_findings, in_words
from clinaudit.metrics import Metric
from clinaudit.results import SEVERITIES, Finding
from clinaudit.results.audit_follow_up import horizon_words
from clinaudit.results.dossier import is_suppressed
from clinaudit.results.pool import ExactPool, PoolData, SuppressedPool, site_metrics
from clinaudit.stats import Estimate
from clinaudit.stats.effective_size import effective_counts

# The report's tables call sites different at the first level. An alarm needs the second, shared
# among the models, since the findings from the counts have their own chance of a false one.
LEVEL, _ALARM = 0.05, 0.02
# The least gap between a site and the rest that is high, and that is medium.
_LARGE, _MATTERS = 0.05, 0.02


def findings(data: PoolData) -> Iterator[Finding]:
    """With small counts hidden, findings rest only on the figures that are shown."""
    if is_suppressed(data):
        yield from _shown_figures(data)
        return
    by_model = {name: list(_site_findings(data, name)) for name in data["models"]}
    yield from (finding for found in by_model.values() for finding in found)
    yield from applied_findings(data.get("remedy"), unit(data["cohort"]))
    yield from count_findings(data)
    if len(data["sites"]) > 1 and (alike := [name for name, x in by_model.items() if not x]):
        yield low(
            "sites_alike",
            f"For {text.named(*alike)}, the {len(data['sites'])} sites do not clearly differ. "
            "A small site can hide a gap.",
        )


def outliers(sites: Mapping[str, Estimate], level: float) -> list[str]:
    """The sites whose share differs from that of the rest, clearest first.

    Sites are ranked by their standardised residual and not by their share, whose extremes belong
    to the smallest. Each that is found is set aside, or the others would differ from it in turn.
    """
    from scipy.stats import fisher_exact  # Half a second, and seldom needed.

    left = {name: effective_counts(estimate) for name, estimate in sites.items()}
    found = []
    while len(left) > 1:
        k, n = np.array(list(left.values())).T
        residual = (k - n * k.sum() / n.sum()) / np.sqrt(n * (1 - n / n.sum()))
        # Two sites differ from each other equally, and the lower is the one to name.
        i = residual.argmin() if len(left) == 2 else np.abs(residual).argmax()
        table = [[k[i], n[i] - k[i]], [k.sum() - k[i], (n - k).sum() - (n - k)[i]]]
        if fisher_exact(table).pvalue * (len(left) if len(left) > 2 else 1) >= level:
            break
        found.append(list(left)[i])
        del left[found[-1]]
    return found


def _site_findings(data: ExactPool, model: str) -> Iterator[Finding]:
    tests = data["models"][model].get("between_sites", {})
    p = {m: tests.get(m.family, {}).get(m.key) for m in site_metrics()}
    differing = {
        metric: value for metric, value in p.items() if value is not None and value < LEVEL
    }
    named: dict[str, list[Finding]] = {}
    # Figures among cases and among non-cases lead, as the others also follow the prevalence.
    for metric in sorted(differing, key=lambda m: not _is_within_class(m)):
        at_sites = {
            x: s["models"][model][metric.family][metric.key] for x, s in data["sites"].items()
        }
        shares = {site: x for site, x in at_sites.items() if x.get("n")}
        # Further sites are named at the alarm's level, so that chance seldom adds one.
        sites = outliers(shares, _ALARM / len(p))
        rest = [x for site, x in shares.items() if site not in sites]
        sure = differing[metric] < _ALARM / len(data["models"])
        for site in sites:
            finding = _differs(model, site, metric, shares[site], rest, sure)
            named.setdefault(site, []).append(finding)
    for found in named.values():
        yield min(found, key=lambda x: SEVERITIES.index(x["severity"]))
    if differing:
        figures = text.joined(describe(metric.path) for metric in differing)
        words = f"For {text.named(model)}, the sites differ beyond chance in {figures}"
        sure = any(
            _is_within_class(m) and differing[m] < _ALARM / len(data["models"]) for m in differing
        )
        make = medium if sure and not named else low
        yield make(
            "sites_vary",
            f"{words}{'' if named else ', though no one site stands out'}.",
            model=model,
        )


def _is_within_class(metric: Metric) -> bool:
    return metric.by_class and metric.paired


def _differs(
    model: str, site: str, metric: Metric, own: Estimate, rest: list[Estimate], sure: bool
) -> Finding:
    k, n = sum(x["k"] for x in rest), sum(x["n"] for x in rest)
    weighted = any(x.get("weighted") for x in (own, *rest))
    elsewhere = sum(x["n"] * (x["value"] or 0) for x in rest) / n if weighted else k / n
    gap = (own["value"] or 0) - elsewhere
    if weighted:
        theirs = f"{'a mean of ' * (len(rest) > 1)}{text.percent(elsewhere)}"
    else:
        theirs = f"{text.percent(elsewhere)} ({k:,} of {n:,})"
    others = "the other site" if len(rest) == 1 else f"the {len(rest)} other sites"
    words = (
        f"The site {text.named(site)} differs: the {describe(metric.path)} of {text.named(model)} "
        f"is {text.share(own)} there, against {theirs} at {others}."
    )
    make = medium if sure and abs(gap) >= _MATTERS else low
    if not _is_within_class(metric):
        words += " Another share of cases among its patients could cause that."
        make = make if metric.paired else low
    elif sure and abs(gap) >= _LARGE and (gap < 0) == metric.higher_is_better:
        make = high
    return make("site_differs", words, model=model, site=site)


def _shown_figures(data: SuppressedPool) -> Iterator[Finding]:
    yield from withheld.findings(data.get("withheld_findings"))
    for name, model in data["models"].items():
        paths = (
            ("performance", "sensitivity"),
            ("relative", "accuracy"),
            ("performance", "accuracy"),
        )
        figures = [
            f"{describe(path)} is {'hidden' if x.get('reason') == 'hidden' else text.phrase(x)}"
            for path in paths
            if (x := model["relative" if path[0] == "relative" else "performance"].get(path[1]))
        ]
        yield low("figures", f"For {text.named(name)}, {text.joined(figures)}.", model=name)
    for name, steps in data.get("remedy_steps", {}).items():
        words = f"The figures of {text.named(name)} are under a remedy: {in_words(steps)}."
        referred = " Those who are referred count as flagged." * (steps["remedy"] == "referral")
        yield low("under_remedy", words + referred, model=name)
    if outcome := data.get("time_to_event"):
        yield low(
            "weighted",
            f"The outcome is the event by {horizon_words(outcome)}. Shares are weighted for those "
            "who were censored before then, and counts are of real patients.",
        )
    yield low(
        "counts_hidden",
        f"Figures that could give away a count of patients under {data['hide_below']} are hidden, "
        "and so are others from which those could be worked out.",
    )
