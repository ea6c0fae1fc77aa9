"""What every head gives back."""

from typing import NamedTuple

from jaxtyping import Array, Float, Int

from lcnn_jax.encoders.subnetwork import Params


class Inference(NamedTuple):
    """The best label and segmentation of each clip.

    Attributes:
        labels: the best class.
        scores: each class's score.
        boundaries: the anchors that bound the parts, for the class in `labels`; under `auto`, the
            steps at which each starts and the last one ends.
        features: the last hidden layer's output under that segmentation.
    """

    labels: Int[Array, " batch"]
    scores: Float[Array, "batch classes"]
    boundaries: Int[Array, "batch parts+1"]
    features: Float[Array, "batch features"]


class Batch(NamedTuple):
    """A training step's clips, after `precompute`. The last two come from any latent step."""

    inputs: Array
    labels: Int[Array, " batch"]
    boundaries: Int[Array, "batch parts+1"] | None = None
    centre: Float[Array, " features"] | None = None


class TrainingPass(NamedTuple):
    """All that a loss needs to know of a batch.

    Attributes:
        features: under the true class's best segmentation.
        scores: each class's, as a soft maximum over its segmentations.
        alignment_loss: the head's own term, by which it learns where parts lie.
        statistics: the collections that the pass has updated, such as batch statistics.
    """

    features: Float[Array, "batch features"]
    scores: Float[Array, "batch classes"]
    alignment_loss: Float[Array, ""] | float
    statistics: Params
