"""What NVIDIA ships and supports, and the default rules, from the YAML files in inventory/."""

from __future__ import annotations

import dataclasses
import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar

from modproof.base.resources import data_folder
from modproof.base.versions import agree, natural_key, release
from modproof.config.reader import read_yaml
from modproof.config.values import VersionText

T = TypeVar("T")
# Only the plainest names say which CUDA they are: NVHPC/22.3-CUDA-11.6.2 and cuda/110 do not.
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
    chips: tuple[str, ...] = ()
    oldest_sm: int | None = None
    newest_sm: int | None = None
    min_driver: VersionText | None = None
    notes: str | None = None
    source: str | None = None


@dataclass(frozen=True)
class Architecture:
    sm: tuple[int, ...]
    chip_prefix: str
    models: dict[str, int]
    source: str


@dataclass(frozen=True)
class Rule:
    """What a site allows on one GPU architecture, whatever NVIDIA supports."""

    architecture: str | None = None
    min_cuda: VersionText | None = None
    max_cuda: VersionText | None = None
    enabled: bool | None = None
    source: str | None = None

    def architecture_named(self, rule_name: str) -> str:
        """A rule that names no architecture is about the one that it is called after."""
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
    return _read(dict[str, Release], "toolkits.yaml")


@cache
def ncu_series() -> dict[str, NcuSeries]:
    return _read(dict[str, NcuSeries], "ncu.yaml")


@cache
def architectures() -> dict[str, Architecture]:
    return _read(dict[str, Architecture], "architectures.yaml")


@cache
def _default_rules() -> dict[str, Rule]:
    return _read(dict[str, Rule], "rules.yaml")


def rules(overrides: Mapping[str, Rule]) -> dict[str, Rule]:
    """The rules in force: the shipped ones, changed key by key and added to by the site's."""
    merged = dict(_default_rules())
    for name, rule in overrides.items():
        changes = {key: value for key, value in vars(rule).items() if value is not None}
        merged[name.lower()] = dataclasses.replace(merged.get(name.lower(), Rule()), **changes)
    return {name: rule for name, rule in merged.items() if rule.enabled is not False}


def releases_matching(cuda: str) -> dict[str, Release]:
    """The releases that a version may mean: 12.6 is any of four."""
    names = sorted((name for name in releases() if agree(name, cuda)), key=natural_key)
    return {name: releases()[name] for name in names}


def cuda_in_name(name: str) -> str | None:
    found = _PLAIN_NAME.fullmatch(name)
    return found[1] if found and not _COMPANION_NAME.search(name) else None


def series_of(ncu: str) -> NcuSeries | None:
    return ncu_series().get(".".join(map(str, release(ncu)[:2])))


def sm_of(compute_capability: str) -> int | None:
    """9.0 is sm 90."""
    numbers = release(compute_capability)
    return numbers[0] * 10 + numbers[1] if len(numbers) == 2 else None


def architecture_of(sm: int | None) -> str | None:
    return next((name for name, entry in architectures().items() if sm in entry.sm), None)


def sm_of_model(model: str) -> int | None:
    """For a GPU that a site file names and no report has measured."""
    known = {name: sm for entry in architectures().values() for name, sm in entry.models.items()}
    return next((sm for name, sm in known.items() if model_matches(name, model)), None)


def model_matches(asked: str, model: str) -> bool:
    """By whole words: A100 is in 'NVIDIA A100-SXM4-40GB', and A10 is not."""

    def spaced(text: str) -> str:
        return f" {' '.join(text.upper().replace('-', ' ').replace('_', ' ').split())} "

    return spaced(asked) in spaced(model)


def short_model(model: str) -> str:
    """'NVIDIA H100 80GB HBM3' is an H100."""
    words = [word for word in model.replace("-", " ").split() if word not in ("NVIDIA", "Tesla", "GeForce")]
    numbered = next((index for index, word in enumerate(words) if any(map(str.isdigit, word))), len(words))
    return " ".join(words[: numbered + 1]) or model
