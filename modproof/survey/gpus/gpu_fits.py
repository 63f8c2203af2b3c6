"""Works out whether each module's GPU code can run on this node's GPUs."""

from __future__ import annotations

from dataclasses import dataclass

from modproof.config.gpu_fit import Fit, Runs, driver_in_effect, is_stale_compat, worst_fit
from modproof.config.inventory import short_model, sm_of_model
from modproof.config.site import Site
from modproof.survey.gpus.devices import NodeGpus
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack


@dataclass(frozen=True)
class ModelFit:
    """How well a module's GPU code suits one model of GPU."""

    model: str
    sm: int
    fit: Fit


@dataclass(frozen=True)
class GpuFits:
    """A module with GPU code, and how well that code suits the GPU models here and on other nodes."""

    module: ModuleFacts
    here: tuple[ModelFit, ...] = ()
    elsewhere: tuple[str, ...] = ()  # Other models in the site file that it has code for.
    stale_compat: str | None = None  # The version of its cuda-compat, if the node's driver is newer.

    @property
    def unsupported_models(self) -> list[ModelFit]:
        """The GPU models of this node on which the code does not run."""
        return [model_fit for model_fit in self.here if model_fit.fit.runs is Runs.NOT_AT_ALL]


def survey_gpu_fits(stack: Stack, gpus: NodeGpus, site: Site) -> tuple[GpuFits, ...]:
    """Returns an entry for each module with GPU code, even if the node has no GPU."""
    here = {short_model(gpu.model): gpu.sm for gpu in gpus.all if gpu.model and gpu.sm}
    fits = []
    for module in stack.wanted:
        components = module.seen_install.gpu_code
        if not components:
            continue
        compat = module.seen_install.compat_driver
        stale_compat = compat if is_stale_compat(compat, gpus.driver_version) else None
        driver = driver_in_effect(compat, gpus.driver_version)
        on_this_node = tuple(
            ModelFit(model, sm, worst_fit(components, sm, driver)) for model, sm in here.items()
        )
        elsewhere = [
            model
            for model, sm in models_of(site).items()
            if sm not in here.values()
            and worst_fit(components, sm, None).runs in (Runs.NATIVELY, Runs.BY_JIT)
        ]
        fits.append(GpuFits(module, on_this_node, tuple(elsewhere), stale_compat))
    return tuple(fits)


def models_of(site: Site) -> dict[str, int]:
    """Returns the architecture (sm) of each GPU model that the site file names and the inventory knows."""
    models = {model: sm_of_model(model) for node in site.nodes.values() for model in node.gpus or ()}
    return {model: sm for model, sm in models.items() if sm}
