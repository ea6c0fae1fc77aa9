"""Encodes clips on Apache Beam's workers. No other module imports Beam."""

import logging
from collections.abc import Sequence
from pathlib import Path

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, StandardOptions
from apache_beam.portability.api import beam_provision_api_pb2 as provision
from apache_beam.runners import DirectRunner, PipelineRunner, create_runner
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.portability.fn_api_runner.fn_runner import ExtendedProvisionInfo

from data_builders.base.batches import encode_batch, save_batches, take_outcomes
from data_builders.base.encoding import Outcomes
from lcnn_jax.data.dataset import Dataset
from lcnn_jax.errors import DataError, SettingError

_log = logging.getLogger(__name__)


class BeamEncoder:
    """An `Encoder` for Beam's pipeline options, each `NAME=VALUE` or a bare `NAME`."""

    def __init__(self, options: Sequence[str] = ()) -> None:
        flags = [f"--{option.removeprefix('--')}" for option in options]
        self.options = _parse(flags)
        self.runner = _runner(self.options.view_as(StandardOptions).runner)
        if isinstance(self.runner, FnApiRunner):
            _refuse_unknown(self.options)  # Other runners have options that Python does not list.
            local = self.options.view_as(DirectOptions)
            if local.direct_num_workers != 1 and local.direct_running_mode == "in_memory":
                local.direct_running_mode = "multi_processing"  # In memory, workers take turns.

    def __call__(self, dataset: Dataset, scratch: Path) -> Outcomes:
        batches = save_batches(dataset, scratch)
        runner = type(self.runner).__name__
        _log.info(
            "Reading %d clips on Beam's %s, in %d batches", len(dataset), runner, len(batches)
        )
        try:
            with beam.Pipeline(self.runner, self.options) as pipeline:
                _ = (
                    pipeline
                    | "List batches" >> beam.Create(map(str, batches), reshuffle=False)
                    | "Spread over workers" >> beam.Reshuffle()
                    | "Encode clips" >> beam.Map(_encode)
                )
        except Exception as error:  # Each runner has its own.
            raise DataError(f"{dataset.name} was not built, as {runner} failed: {error}") from error
        return (outcome for batch in batches for outcome in take_outcomes(batch))


def _encode(batch: str) -> None:
    encode_batch(Path(batch))


def _parse(flags: list[str]) -> PipelineOptions:
    try:
        PipelineOptions(flags).get_all_options(retain_unknown_options=True)
    except SystemExit as error:  # Beam's parser has printed the reason.
        raise SettingError(f"Beam refuses one of the options {' '.join(flags)}") from error
    return PipelineOptions(flags)


def _runner(name: str | None) -> PipelineRunner:
    if name and name.lower() != "fnapirunner":
        try:
            runner = create_runner(name)
        except (ValueError, ImportError, AttributeError) as error:
            raise SettingError(f"Beam cannot use runner={name}: {error}") from error
        if not isinstance(runner, DirectRunner):  # It would download Prism, and run that.
            return runner
    quiet = provision.ProvisionInfo(pipeline_options={"default_sdk_harness_log_level": "WARNING"})
    return FnApiRunner(provision_info=ExtendedProvisionInfo(quiet))


def _refuse_unknown(options: PipelineOptions) -> None:
    given = options.get_all_options(retain_unknown_options=True)
    if unknown := sorted(given.keys() - PipelineOptions([]).get_all_options().keys()):
        raise SettingError(f"Beam has no option {', '.join(unknown)}")
