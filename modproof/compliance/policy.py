"""Where a report falls short of today's site file, though it may have been made under another or none."""

from __future__ import annotations

from collections.abc import Iterator

from modproof.base.text import counted
from modproof.base.versions import agree
from modproof.config.inventory import model_matches
from modproof.config.site import ModuleSettings, Site
from modproof.config.values import Access
from modproof.results.model import NodeReport, Result, Status, Toolkit


def policy_breaches(node: NodeReport, site: Site) -> list[Result]:
    """Only those that the node has not reported itself."""
    if not node.complete or not site.text:
        return []
    breaches = [*_of_gpus(node, site), *_of_modules(node, site)]
    if not breaches:
        return []
    told = {(each.cause, each.module) for each in node.notable}
    failed = {each.check for each in node.own if each.status in (Status.FAIL, Status.WAIVED, Status.ERROR)}
    explained = {"policy_counters": "counters", "policy_required": "module_trees", "policy_gpus": "gpus"}
    return [
        each
        for each in breaches
        if (each.cause, each.module) not in told
        and explained.get(each.check) not in failed
        and "module_system" not in failed
    ]


def _of_gpus(node: NodeReport, site: Site) -> list[Result]:
    expected, found = site.node(node.node), []
    for model, count in (expected.gpus or {}).items():
        present = sum(gpu.model == "unknown" or model_matches(model, gpu.model) for gpu in node.gpus)
        if present < count:
            message = f"{counted(present, model)} reported, and the site file expects {count}"
            found.append(Result.of("policy_gpus", Status.FAIL, "gpu-missing", message))
    is_open = next((each.evidence.get("open") for each in node.own if each.check == "counters"), None)
    if is_open is True and expected.profiling is Access.CLOSED:
        message = "users can read the counters, and the site file says closed"
        found.append(Result.of("policy_counters", Status.FAIL, "counters-open-against-policy", message))
    if is_open is False and expected.profiling is Access.OPEN:
        message = "users cannot profile, and the site file says open"
        found.append(Result.of("policy_counters", Status.FAIL, "counters-restricted", message))
    return found


def _of_modules(node: NodeReport, site: Site) -> list[Result]:
    found = [
        Result.of("policy_required", Status.FAIL, "module-missing", "the site file requires it", module=name)
        for name in site.required_modules()
        if name not in node.stack.names and not any(each.module == name for each in node.toolkits)
    ]
    for toolkit in node.toolkits:
        found += [
            Result.of(f"policy_{fact}", Status.FAIL, cause, message, module=toolkit.module)
            for fact, cause, message in _differences(toolkit, site.module(toolkit.module))
        ]
    return found


def _differences(toolkit: Toolkit, stated: ModuleSettings) -> Iterator[tuple[str, str, str]]:
    if stated.ncu and toolkit.ncu and not agree(stated.ncu, toolkit.ncu):
        yield "ncu", "version-mismatch", f"ncu is {toolkit.ncu}, and the site file says {stated.ncu}"
    if stated.cuda and toolkit.cuda and toolkit.kind == "cuda" and not agree(stated.cuda, toolkit.cuda, 2):
        yield "cuda", "version-mismatch", f"CUDA is {toolkit.cuda}, and the site file says {stated.cuda}"
    if stated.root and toolkit.root and stated.root not in (toolkit.root, toolkit.real_root):
        yield "root", "root-mismatch", f"its root is {toolkit.root}, and the site file says {stated.root}"
