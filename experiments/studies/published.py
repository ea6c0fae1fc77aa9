"""The figures that the paper (arXiv 1512.01642) reports, by the name of the built dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lcnn_jax.data.dataset import Dataset

PRETRAINING_CAVEAT = (
    "The paper's headline figures rest on days of pre-training on 2D videos: without it, its "
    "CAD-120 figure is 74.7%, not 90.1%."
)


@dataclass(frozen=True)
class Published:
    """Accuracies in percent; all but `classes` are means over the classes.

    Attributes:
        mean: of the full, pre-trained model.
        table: where `mean` is printed.
        classes: the accuracy of each class.
        variants: by the names that the ablations give them (Tables 1, 3 and 4).
        caveat: how else the paper's figure may differ from ours.
    """

    mean: float
    table: int
    classes: Mapping[str, float] = field(default_factory=dict)
    variants: Mapping[str, float] = field(default_factory=dict)
    caveat: str = ""


def published_for(dataset: Dataset) -> Published | None:
    """The paper's figures, unless these clips cannot be compared with its own."""
    return None if dataset.generated else _PUBLISHED.get(dataset.name)


def _classifiers(model: str, *figures: float) -> dict[str, float]:
    losses = ("softmax", "svm", "radius_margin")
    return {f"{loss}-{model}": figure for loss, figure in zip(losses, figures, strict=True)}


def _channels(*figures: float) -> dict[str, float]:
    return dict(zip(("grey", "depth", "grey+depth"), figures, strict=True))


_OUR_FOLDS = "Its folds are unpublished, and probably differ from these."
_OUR_CLASSES = "Its class map and its random split are unpublished, and differ from these."
_FULL = "latent-pretrained"

_PUBLISHED = {
    "cad120": Published(
        mean=90.1,
        table=2,
        classes={
            "arranging-objects": 91.7,
            "cleaning-objects": 83.3,
            "having-meal": 91.7,
            "making-cereal": 100.0,
            "microwaving-food": 100.0,
            "picking-objects": 91.7,
            "stacking-objects": 91.7,
            "taking-food": 91.7,
            "taking-medicine": 84.6,
            "unstacking-objects": 75.0,
        },
        variants=_classifiers("equal", 61.8, 57.5, 62.5)
        | _classifiers("latent", 70.8, 66.7, 74.7)
        | _classifiers("equal-pretrained", 68.3, 78.3, 77.7)
        | _classifiers(_FULL, 82.7, 89.4, 90.1),
    ),
    "sbu/clean": Published(
        mean=93.4,
        table=5,
        variants=_classifiers(_FULL, 92.4, 92.8, 94.0),
        caveat="It gives 93.4% in Table 5 but 94.0% in Table 3, and does not name the cut it used.",
    ),
    "oa/oa1": Published(
        mean=69.3,
        table=6,
        classes={
            "answering-phones": 61.7,
            "arranging-files": 68.3,
            "eating": 66.7,
            "moving-objects": 70.0,
            "going-to-work": 68.3,
            "finding-objects": 71.7,
            "mopping": 76.7,
            "sleeping": 81.7,
            "taking-water": 61.7,
            "wandering": 66.7,
        },
        variants=_classifiers(_FULL, 60.7, 68.5, 69.3) | _channels(60.4, 65.2, 69.3),
        caveat=_OUR_FOLDS,
    ),
    "oa/oa2": Published(
        mean=54.5,
        table=7,
        classes={
            "asking-and-away": 62.3,
            "called-away": 53.5,
            "carrying": 48.3,
            "chatting": 57.9,
            "delivering": 48.3,
            "eating-and-chatting": 46.6,
            "having-guest": 55.2,
            "seeking-help": 56.1,
            "shaking-hands": 51.7,
            "showing": 64.6,
        },
        variants=_classifiers(_FULL, 47.0, 53.7, 54.5) | _channels(46.3, 51.1, 54.5),
        caveat=_OUR_FOLDS,
    ),
    "merged/50": Published(
        mean=37.3,
        table=8,
        variants=_classifiers(_FULL, 30.3, 36.4, 37.3) | _channels(27.8, 33.4, 37.3),
        caveat=_OUR_CLASSES,
    ),
    "merged/4": Published(
        mean=88.9,
        table=8,
        variants=_classifiers(_FULL, 87.1, 88.5, 88.9) | _channels(81.7, 85.5, 88.9),
        caveat=_OUR_CLASSES,
    ),
}
