"""What every check of one GPU needs first."""

from __future__ import annotations

from modproof.engine.outcome import blocked, not_applicable
from modproof.results.check_ids import Check
from modproof.results.model import Key
from modproof.survey.gpus import GpuFacts

GPU_RESULTS = (Key(Check.DRIVER), Key(Check.DEVICE_FILES), Key(Check.GPUS))


def require_gpu(gpu: GpuFacts) -> None:
    """Ends the check unless the driver shows this GPU, and it is this run's to test."""
    if gpu.why_untested:
        not_applicable("gpu-untested", gpu.why_untested)
    if not gpu.device:
        blocked("the driver does not show this GPU", *GPU_RESULTS)
