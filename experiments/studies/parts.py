"""Chooses the number of parts by cross-validation on the training side (section 4.1)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from experiments.harness.division import training_folds
from experiments.harness.experiment import Experiment
from experiments.harness.plan import Variant
from experiments.harness.report import Report, accuracy_cells
from experiments.harness.summary import Summary
from lcnn_jax.errors import require_count
from lcnn_jax.model.enumerated.config import ModelConfig


def parts_study(experiment: Experiment, base: Variant, most_parts: int) -> None:
    """Choose from 1 to `most_parts`, refit, and only then test. Each fold makes its own choice."""
    require_count("max_parts", most_parts)
    dataset = base.data.open()
    config, _ = base.resolved(dataset)
    assert isinstance(config, ModelConfig)
    held_out: Sequence[int | None] = dataset.folds or (None,)
    counts = range(1, most_parts + 1)
    refits, validations = {}, {}
    for count in counts:
        variant = base.varied(f"parts{count}", **_part_settings(config, count))
        for fold in held_out:
            refits[fold, count] = replace(variant, folds=(fold,))
            validations[fold, count] = replace(
                variant,
                name=f"{variant.name}-validation{fold or ''}",
                data=base.data.then(training_folds, held_out=fold),
            )

    with experiment.holding([*validations.values(), *refits.values()]):
        summaries = experiment.run(list(validations.values()))
        scores = {key: summaries[v.name].mean_class_accuracy for key, v in validations.items()}
        # A tie goes to fewer parts.
        chosen = {fold: max(counts, key=lambda n: scores[fold, n].mean) for fold in held_out}
        winners = [
            replace(
                refits[held_out[0], count], folds=tuple(f for f in chosen if chosen[f] == count)
            )
            for count in sorted(set(chosen.values()))
        ]
        refitted = experiment.run(winners).values()
        tested = Summary({key: run for part in refitted for key, run in part.records.items()})

        report = Report("Number of parts", dataset)
        report.conditions([base], [tested])
        report.heading("Cross-validation on the training side")
        columns = {fold: f"Without fold {fold}" if fold else "Mean over classes" for fold in chosen}
        report.table([{"Parts": n} | {columns[f]: scores[f, n] for f in chosen} for n in counts])
        report.text("The best mean over classes is chosen. One part is a plain 3D CNN.")
        report.heading("The choice, refitted and tested")
        report.table([{"Parts": ", ".join(map(str, chosen.values()))} | accuracy_cells(tested)])
        results = {
            "chosen": [{"fold": fold, "num_parts": count} for fold, count in chosen.items()],
            "test": tested.to_dict(),
            "validation": [
                {"fold": fold, "num_parts": count} | summaries[variant.name].to_dict()
                for (fold, count), variant in validations.items()
            ],
        }
        experiment.publish(report, results)


def _part_settings(config: ModelConfig, count: int) -> dict[str, Any]:
    """`count` parts, whose lengths keep their limits relative to an equal part."""
    if config.segment_lengths is None:
        return {"num_parts": count}
    shortest, longest = (limit * config.num_parts / count for limit in config.segment_lengths)
    lengths = (max(1, math.floor(shortest)), min(math.ceil(longest), config.num_intervals))
    return {"num_parts": count, "segment_lengths": lengths}
