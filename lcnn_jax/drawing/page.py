"""Fills the report's template. Names stay text, which the browser has fonts for."""

import base64
import io
from dataclasses import replace
from itertools import pairwise
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from lcnn_jax.data.dataset import Dataset
from lcnn_jax.drawing.charts import Histories, curve_figure, curve_titles
from lcnn_jax.drawing.filmstrip import part_strips
from lcnn_jax.drawing.style import part_colour
from lcnn_jax.metrics.evaluation import Evaluation, Outcome
from lcnn_jax.metrics.pooling import CrossValidation
from lcnn_jax.metrics.recordings import RecordingOutcome
from lcnn_jax.preprocessing.timing import seconds_at
from lcnn_jax.reading.clip import Clip
from lcnn_jax.runs.description import RunMetadata

MOST_MISTAKES = 8
_MOST_CONFUSIONS, _MOST_RECORDINGS = 8, 20


def render_page(
    evaluation: Evaluation,
    dataset: Dataset,
    description: RunMetadata,
    history: list[dict[str, Any]],
) -> str:
    histories: Histories = {"": history} if history else {}
    if isinstance(evaluation, CrossValidation):
        histories = {f"Fold {number}": own for number, own in evaluation.histories.items()}
    examples = {example.id: example for example in dataset}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = "{:.1%}".format
    page = templates.get_template("report.html").render(
        evaluation=evaluation,
        is_cross_validation=isinstance(evaluation, CrossValidation),
        data=dataset.name,
        run=description,
        epochs=sorted({len(own) for own in histories.values()}),
        confusions=_commonest_confusions(evaluation),
        mistakes=[
            (outcome, _parts(outcome, examples[outcome.id].read()))
            for outcome in evaluation.mistakes[:MOST_MISTAKES]
        ],
        recordings=_worst_recordings(evaluation),
        colours={name: _class_colour(at) for at, name in enumerate(evaluation.classes)},
        curves={
            title: _png(curve_figure(histories, metric, title))
            for metric, title in curve_titles(histories, "Validation").items()
            if histories
        },
    )
    # A file name that is not Unicode cannot be encoded as it is.
    return page.encode(errors="backslashreplace").decode()


def _worst_recordings(evaluation: Evaluation) -> list[RecordingOutcome]:
    ranked = sorted(evaluation.recordings, key=lambda each: -each.edits() / len(each.truth))
    return ranked[:_MOST_RECORDINGS]


def _class_colour(index: int) -> str:
    """Steps of the golden angle keep any number of hues apart."""
    return f"hsl({(210 + 137.5 * index) % 360:.0f} 65% {(42, 62)[index // 5 % 2]}%)"


def _commonest_confusions(evaluation: Evaluation) -> list[tuple[str, str, int]]:
    """True class, predicted class and number of clips."""
    counts, names = evaluation.confusion, evaluation.classes
    np.fill_diagonal(counts, 0)
    pairs = [(names[row], names[col], int(counts[row, col])) for row, col in np.argwhere(counts)]
    return sorted(pairs, key=lambda pair: -pair[2])[:_MOST_CONFUSIONS]


def _parts(outcome: Outcome, clip: Clip) -> list[dict[str, Any]]:
    """Each sub-activity's picture, and where it lies in the clip."""
    seconds = seconds_at(clip, np.array(outcome.cuts))
    if seconds is None:
        spans = [
            f"frames {start} to {end}"
            for start, end in pairwise(np.add(outcome.cuts, clip.start_frame))
        ]
    else:
        spans = [
            f"{start:.2f} to {end:.2f} s" for start, end in pairwise(clip.start_seconds + seconds)
        ]
    strips = part_strips(_without_empty_margins(clip), outcome.cuts)
    parts = zip(strips, spans, np.diff(outcome.cuts), strict=True)
    return [
        {"picture": _jpeg(strip), "span": span, "frames": frames, "colour": part_colour(index)}
        for index, (strip, span, frames) in enumerate(parts)
    ]


def _without_empty_margins(clip: Clip) -> Clip:
    """Depth without a background is mostly empty, which would leave its subject tiny."""
    if clip.depth is None or clip.rgb is not None:
        return clip
    rows, columns = np.nonzero(clip.depth.any(axis=0))
    # A part's frames stand side by side, so they must not be much taller than wide.
    spare = max(0, int(0.75 * np.ptp(rows) - np.ptp(columns))) // 2
    across = slice(max(0, columns.min() - spare), columns.max() + spare + 1)
    return replace(clip, depth=clip.depth[:, rows.min() : rows.max() + 1, across])


def _png(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=200, metadata={"Software": None})
    return _data_uri("png", file)


def _jpeg(pixels: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "jpeg", quality=90, subsampling=0)
    return _data_uri("jpeg", file)


def _data_uri(kind: str, file: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
