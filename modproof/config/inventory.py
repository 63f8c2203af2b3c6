"""Reads the YAML files in inventory/: what NVIDIA ships and supports, and the default rules."""

from __future__ import annotations

import dataclasses
import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar

from modproof.base.resources import data_folder
from modproof.base.versions import above, agree, natural_key, release
from modproof.config.reader import read_yaml
from modproof.config.values import VersionText
from modproof.results.causes import Cause

T = TypeVar("T")
# Only a plain name such as CUDA/12.6.0 gives a module's CUDA version. NVHPC/22.3-CUDA-11.6.2 and cuda/110 do
# not.
_PLAIN_NAME = re.compile(r"(?i)(?:.*/)?cuda(?:core)?/\.?([0-9]{1,2}\.[0-9](?:\.[0-9]{1,3})?)(?:[-_][^/]*)?")
_COMPANION_NAME = re.compile(r"(?i)(?:cudnn|nccl|mpi)[^/]*/cuda/")


@dataclass(frozen=True)
class Release:
    """One CUDA release. None means that the fact is not known."""

    released: str | None = None
    nvcc: VersionText | None = None
    ncu: VersionText | None = None
    nsys: VersionText | None = None
    bundled_driver: VersionText | None = None
    min_driver: VersionText | None = None
    oldest_sm: int | None = None
    newest_sm: int | None = None
    max_gcc: int | None = None
    notes: str | None = None
    sources: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class NcuSeries:
    """One series of Nsight Compute, such as 2024.3, and the GPUs and drivers that it supports."""

    chips: tuple[str, ...] = ()
    oldest_sm: int | None = None
    newest_sm: int | None = None
    min_driver: VersionText | None = None
    notes: str | None = None
    source: str | None = None


@dataclass(frozen=True)
class Architecture:
    """One GPU architecture, with its sm numbers and the sm of each model."""

    sm: tuple[int, ...]
    models: dict[str, int]
    source: str
    chips: dict[str, tuple[str, ...]] = field(default_factory=dict)  # The keys are names such as sm_90.
    # The first CUDA version that supports it. This is needed if its sm lies within the range of older
    # releases.
    first_cuda: VersionText | None = None
    last_driver: VersionText | None = None  # The last driver branch that supports it.

    def is_newer_than(self, cuda: str | None) -> bool:
        """Returns whether this CUDA version is known to be older than the architecture."""
        return bool(self.first_cuda and cuda and release(cuda) and above(self.first_cuda, cuda))


@dataclass(frozen=True)
class PtxVersion:
    """The first toolkit that writes one version of PTX, and the first driver that can compile it."""

    cuda: VersionText
    driver: VersionText


@dataclass(frozen=True)
class ToolkitLibrary:
    """One library of a CUDA toolkit: its component in version.json, and the headers that belong to it."""

    component: str
    headers: tuple[str, ...]


@dataclass(frozen=True)
class Use:
    """A small real use of some software, with a known answer. uses.yaml explains the fields."""

    run: str
    answer: str
    programs: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    package: str = ""
    cause: Cause | None = None
    only_warns: bool = False


@dataclass(frozen=True)
class Rule:
    """What a site allows on one GPU architecture, whatever NVIDIA supports."""

    architecture: str | None = None
    min_cuda: VersionText | None = None
    max_cuda: VersionText | None = None
    enabled: bool | None = None
    source: str | None = None

    def architecture_named(self, rule_name: str) -> str:
        """Returns the rule's architecture, which defaults to `rule_name`. Raises ValueError if unknown."""
        known, name = architectures(), (self.architecture or rule_name).lower()
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
            raise ValueError(
                f"the rule '{rule_name}' is about no known architecture; the nearest is '{nearest}'"
            )
        return name


def _read(kind: type[T], name: str) -> T:
    path = data_folder("inventory") / name
    return read_yaml(kind, path.read_text(encoding="utf-8"), path)


@cache
def releases() -> dict[str, Release]:
    """Returns the CUDA releases, by version."""
    return _read(dict[str, Release], "toolkits.yaml")


@cache
def ncu_series() -> dict[str, NcuSeries]:
    """Returns the series of Nsight Compute, by version."""
    return _read(dict[str, NcuSeries], "ncu.yaml")


@cache
def architectures() -> dict[str, Architecture]:
    """Returns the GPU architectures, by lower-case name."""
    return _read(dict[str, Architecture], "architectures.yaml")


@cache
def toolkit_libraries() -> dict[str, ToolkitLibrary]:
    """Returns the libraries of a toolkit that users link, by a name such as libcublas."""
    return _read(dict[str, ToolkitLibrary], "components.yaml")


@cache
def uses() -> dict[str, dict[str, Use]]:
    """Returns the uses that --deep runs, by the id of their check and then by name."""
    return _read(dict[str, dict[str, Use]], "uses.yaml")


@cache
def ptx_versions() -> dict[str, PtxVersion]:
    """Returns the versions of PTX, oldest first."""
    return _read(dict[str, PtxVersion], "ptx.yaml")


@cache
def _default_rules() -> dict[str, Rule]:
    return _read(dict[str, Rule], "rules.yaml")


def rules(overrides: Mapping[str, Rule]) -> dict[str, Rule]:
    """Returns the rules that apply: the default rules, with the site's changes and the site's own rules.

    The site changes a default rule key by key. Disabled rules are left out.
    """
    merged = dict(_default_rules())
    for name, rule in overrides.items():
        changes = {key: value for key, value in vars(rule).items() if value is not None}
        before = merged.get(name.lower(), Rule())
        after = dataclasses.replace(before, **changes)
        # The `source` of a default rule supports only the default limits, so it is dropped if they change.
        if _limits_of(after, name) != _limits_of(before, name):
            after = Rule(after.architecture, after.min_cuda, after.max_cuda, after.enabled, rule.source)
        merged[name.lower()] = after
    return {name: rule for name, rule in merged.items() if rule.enabled is not False}


def _limits_of(rule: Rule, name: str) -> tuple[str | None, ...]:
    return (rule.architecture or name).lower(), rule.min_cuda, rule.max_cuda


def releases_matching(cuda: str) -> dict[str, Release]:
    """Returns the releases that a version may mean. For example, 12.6 may mean any of 12.6.0 to 12.6.3."""
    names = sorted((name for name in releases() if agree(name, cuda)), key=natural_key)
    return {name: releases()[name] for name in names}


def cuda_in_name(name: str) -> str | None:
    """Returns the CUDA version in a module's name, such as 12.6.0 in CUDA/12.6.0, or None."""
    found = _PLAIN_NAME.fullmatch(name)
    if not found or _COMPANION_NAME.search(name):
        return None
    return found[1]


def series_of(ncu: str) -> NcuSeries | None:
    """Returns the series that an ncu version belongs to, or None if the series is not known."""
    series = ".".join(str(number) for number in release(ncu)[:2])
    return ncu_series().get(series)


def sm_of(compute_capability: str) -> int | None:
    """Returns the sm number of a compute capability, such as 90 for 9.0."""
    numbers = release(compute_capability)
    return numbers[0] * 10 + numbers[1] if len(numbers) == 2 else None


def architecture_of(sm: int | None) -> str | None:
    """Returns the name of the architecture that has this sm, or None if it is not known."""
    for name, architecture in architectures().items():
        if sm in architecture.sm:
            return name
    return None


def first_driver_of(sm: int) -> str | None:
    """Returns the driver branch that came with the first toolkit for this sm.

    Returns None if the inventory cannot tell which toolkit was the first, as when even its oldest one
    supports the sm.
    """
    name = architecture_of(sm)
    if first_cuda := name and architectures()[name].first_cuda:
        return next((ptx.driver for ptx in ptx_versions().values() if ptx.cuda == first_cuda), None)
    known = [facts for facts in releases().values() if facts.newest_sm and facts.bundled_driver]
    branches = [release(facts.bundled_driver or "")[0] for facts in known if sm <= (facts.newest_sm or 0)]
    knows_the_first_toolkit = bool(branches) and len(branches) < len(known)
    return str(min(branches)) if knows_the_first_toolkit else None


def chips_of(sm: int) -> tuple[str, ...]:
    """Returns the names of the chips that have this sm, or an empty tuple if they are not known."""
    name = architecture_of(sm)
    return architectures()[name].chips.get(f"sm_{sm}", ()) if name else ()


@cache
def listed_chips() -> frozenset[str]:
    """Returns the chips that any ncu in the inventory lists. Only their names are certain to be ncu's."""
    chips: set[str] = set()
    for series in ncu_series().values():
        chips.update(series.chips)
    return frozenset(chips)


def sm_of_model(model: str) -> int | None:
    """Returns the sm of a GPU model by its name. This is for a GPU that no report has measured."""
    for architecture in architectures().values():
        for name, sm in architecture.models.items():
            if model_matches(name, model):
                return sm
    return None


def model_matches(asked: str, model: str) -> bool:
    """Returns whether the model's name has `asked` as whole words. 'NVIDIA A100-SXM4' has A100, not A10."""
    return _spaced_words(asked) in _spaced_words(model)


def _spaced_words(text: str) -> str:
    words = text.upper().replace("-", " ").replace("_", " ").split()
    return f" {' '.join(words)} "


def short_model(model: str) -> str:
    """Returns a short name for a GPU model, such as H100 for 'NVIDIA H100 80GB HBM3'.

    The brand is left out, and so is everything after the first word with a digit.
    """
    words = []
    for word in model.replace("-", " ").split():
        if word in ("NVIDIA", "Tesla", "GeForce"):
            continue
        words.append(word)
        if any(character.isdigit() for character in word):
            break
    return " ".join(words) or model
