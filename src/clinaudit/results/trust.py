"""The JSON of a lesion audit (`clinaudit trust`)."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from clinaudit.results.criteria import Judged
from clinaudit.stats import Estimate

Verdict = Literal["better", "no_better", "worse", "too_few", "undefined"]
ErasureVerdict = Literal["relies", "partly", "no_sign", "too_few"]

# Two maps whose AUCs differ by less than this are tied, however steadily they differ.
TIE = 0.005


class GeometrySettings(TypedDict):
    """How a model resizes an image to `size`, cropping the centre if `resize` is set."""

    size: list[int]
    resize: int | None
    interpolation: str


class ExplainerSettings(TypedDict, total=False):
    """How a model's maps were made. Precomputed maps have only `method` and `geometry`."""

    method: str
    steps: int | str
    baseline: str
    target: str
    layer: str
    rule: str
    window: list[int]
    stride: list[int]
    mean: list[float]
    std: list[float]
    channels: int
    outputs: str
    positive_output: int
    device: str
    precision: str
    weights_sha256: str | None
    geometry: GeometrySettings | None


class TrustSettings(TypedDict):
    """The audit's options and fixed limits. `sizes` has the two ends of each band of lesions."""

    sign: str
    tolerance: float | None
    split: str | None
    field_of_view: str
    stored_frame: bool
    lesions: list[str] | None
    mask_classes: NotRequired[list[str]]
    brush_opacity: NotRequired[float]
    one_annotator: bool
    alpha: float
    sizes: dict[str, list[float]]
    min_positions: int
    min_units: int


class ImageCohort(TypedDict):
    """The images audited. `units` counts the patients or photographs that are resampled whole."""

    images: int
    diseased: int
    units: int
    has_patients: bool


class ImageFlow(TypedDict):
    """Where a model's images went. The rest are under `excluded`."""

    images: int
    not_diseased: int
    scored: int


class Classification(TypedDict):
    """How well a model classifies the images; `counts` has `tp`, `fn`, `tn` and `fp`."""

    performance: dict[str, Estimate]
    counts: dict[str, int]


class Localisation(TypedDict):
    """The `paper` and `calibrated` trust scores, and the mean AUC inside the field of view."""

    trust: dict[str, Estimate]
    auc: Estimate


class Stratum(Localisation):
    """Localisation on `n` of the images, with the lead in AUC over the headline's control."""

    n: int
    difference: Estimate


class Subgroup(Classification, Stratum):
    """Classification and localisation among the images of one group."""


class SecondaryMeasures(TypedDict):
    """The measures of localisation besides the trust scores and the AUC."""

    auc_frame: Estimate
    pointing: Estimate
    mass_accuracy: Estimate
    rank_accuracy: Estimate
    overlap: Estimate


class PairedMeasures(TypedDict):
    """The measures that are also compared, image by image, between two kinds of map."""

    auc: Estimate
    calibrated: Estimate
    paper: Estimate


class ControlFigures(PairedMeasures, SecondaryMeasures):
    """A control's measures on the model's images, and the model's lead over it."""

    difference: PairedMeasures


class Headline(TypedDict):
    """The lead in AUC over the best control, and the controls that are not clearly beaten."""

    control: str | None
    difference: Estimate
    verdict: Verdict
    not_beaten: list[str]


class HumanCeiling(TypedDict):
    """How well annotators match each other, and how well the `model` matches one of them."""

    auc: Estimate
    overlap: Estimate
    dice: Estimate
    model: dict[str, Estimate]


class MapQuality(TypedDict):
    """Counts of the scored maps, and the `median` and `max` of their error and their steps."""

    n: int
    resized: int
    constant: int
    completeness_error: dict[str, float] | None
    steps: dict[str, float] | None


class Erasure(TypedDict):
    """The erasure test, on the diseased images that the model gets right.

    `flips` is the share of calls that turn negative without the lesion, `sham_flips` the same for
    shams, and `excess` their difference. `drop` is the fall in probability beyond the shams'.
    `regions` has the flips without the `corners`, the `border` and the `field`. `untested` counts
    the other right calls by reason.
    """

    verdict: ErasureVerdict
    flips: Estimate
    sham_flips: Estimate
    excess: Estimate
    drop: Estimate
    regions: dict[str, Estimate]
    untested: dict[str, int]
    settings: dict[str, float]


class GroupCalls(TypedDict):
    """Each group's share `called` positive, among its `diseased` images and among the `other` ones.

    `p` tests that the group predicts no call beyond the label; None if no label has two groups.
    """

    called: dict[str, dict[str, Estimate]]
    p: float | None


class ClassFigures(TypedDict):
    """One class of `n` images against the rest.

    `called_positive` is the share that the model takes for the audited disease. For another class
    it leaves out the images that have that disease too.
    """

    n: int
    sensitivity: Estimate
    specificity: Estimate
    called_positive: Estimate


class ModelFigures(Classification, Localisation, SecondaryMeasures):
    """One model. Localisation is on the diseased images that it gets right.

    `chance` has each measure's level for noise over the `frame` and within the `field`.
    `groups` is keyed by the grouping, then by the group. `erasure` and `calls` are there when the
    audit ran the model itself, and `classes` is empty where there are only two.
    """

    settings: ExplainerSettings
    flow: ImageFlow
    excluded: dict[str, int]
    chance: dict[str, dict[str, float | None]]
    controls: dict[str, ControlFigures]
    headline: Headline
    by_size: dict[str, Stratum]
    groups: dict[str, dict[str, Subgroup]]
    misclassified: Stratum
    human: HumanCeiling | None
    maps: MapQuality
    group_calls: NotRequired[dict[str, GroupCalls]]
    classes: NotRequired[dict[str, ClassFigures]]
    erasure: NotRequired[Erasure]
    calls: NotRequired[Literal["threshold", "largest"]]


class ModelComparison(PairedMeasures):
    """First model minus second, on the diseased images that both get right (accuracy: on all)."""

    first: str
    second: str
    verdict: Verdict
    accuracy: Estimate


class TrustData(Judged):
    """Whether image models need the lesion. `inputs` has the SHA-256 of each input file."""

    seed: int
    inputs: dict[str, str]
    positive: str
    threshold: float | None
    settings: TrustSettings
    cohort: ImageCohort
    models: dict[str, ModelFigures]
    comparisons: list[ModelComparison]
