"""Constructed reports, for tests of what is done with them."""

import dataclasses
from datetime import timedelta

from lab import put
from modproof.base import clock
from modproof.compliance.open_faults.histories import save_run
from modproof.config.site import Site
from modproof.history.store import Store
from modproof.results.causes import Scope
from modproof.results.jsonform import report_json
from modproof.results.report import Gpu, NodeReport, Report, Toolkit
from modproof.results.result import Key, Result, Status
from modproof.results.stack_results import split

TOOLKITS = {"CUDA/12.10.0": "2025.2.0", "CUDA/12.6.0": "2024.3.0", "CUDA/12.4.0": "2024.1.0"}


def days_ago(days):
    return clock.stamp(clock.now() - timedelta(days=days))


def fault(cause, module=None, status=Status.FAIL, message="it is so", check=None):
    return Result.of(check or ("load" if module else "driver"), status, cause, message, module=module)


def node_report(name="ra8-3", *faults, age=0, counters="open", toolkits=TOOLKITS, **header):
    """Returns the report of an H100 node. `counters` is open, closed or busy."""
    results = {Key("load", each): Result("load", Status.PASS, each) for each in (*toolkits, "zlib/1.3")}
    found = [Result("counters", Status.PASS, evidence={"open": True})]
    if counters == "closed":
        found = [
            Result.of(
                "counters",
                Status.FAIL,
                "counters-restricted",
                "users cannot profile",
                evidence={"open": False},
            )
        ]
    for each, ncu in toolkits.items():
        where = {"module": each, "gpu": 0}
        if each == "CUDA/12.4.0":
            found.append(
                Result.of(
                    "profile", Status.NOT_APPLICABLE, "rule-forbids", "site rule: Hopper needs 12.6", **where
                )
            )
        elif counters == "open":
            found.append(Result("profile", Status.PASS, evidence={"ncu": ncu}, **where))
        elif counters == "busy":
            found.append(
                Result.of("profile", Status.ERROR, "gpu-busy", "a process is using the GPU", **where)
            )
        else:
            found.append(
                Result.of(
                    "profile",
                    Status.BLOCKED,
                    "counters-restricted",
                    "closed",
                    blocked_by=Key("counters"),
                    **where,
                )
            )
    found += [Result("module_trees", Status.PASS)]
    results.update((result.key, result) for result in (*found, *faults))
    own, stack = split(results.values())
    kits = tuple(
        Toolkit(
            each,
            f"/apps/{each}",
            each.partition("/")[2],
            ncu,
            ncu_path=f"/apps/{each}/bin/ncu",
            ncu_on_path=True,
            default=each.endswith("6.0"),
            hidden="/." in each,
        )
        for each, ncu in toolkits.items()
    )
    usual = NodeReport(
        name,
        days_ago(age),
        "lab",
        "boot-1",
        user="nobody",
        driver="580.95.05",
        planned=len(results),
        toolkits=kits,
        own=own,
        stack=stack,
    )
    return dataclasses.replace(usual, **{"gpus": (Gpu("NVIDIA H100 80GB HBM3", "9.0", 0),), **header})


def silence(age):
    silent = NodeReport.unchecked("ra8-3", "lab", "answer", "no-answer", "it gave no report")
    return dataclasses.replace(silent, started=days_ago(age))


def saved(path, *nodes):
    return put(path, "".join(report_json(Report(nodes), {})))


def keep(top, *nodes):
    store = Store(top, Site())
    return [top / save_run(store, node).path for node in nodes]


HOSTILE = '=1+1 <script>document.title="owned"</script> [a](http://x) *b* | `c` "}\\ \x1b[2J\x07\n# d'


def hostile_report(place):
    """Saves a report with markup and escapes in every field."""
    bad = fault("root-missing", HOSTILE, message=HOSTILE)
    own = Result(
        HOSTILE, Status.FAIL, cause=HOSTILE, message=HOSTILE, remedy=HOSTILE, evidence={HOSTILE: HOSTILE}
    )
    return saved(
        place / "r.json",
        node_report(HOSTILE, bad, own, cluster=HOSTILE, toolkits={HOSTILE: HOSTILE}),
        node_report("n2"),
    )


HOSTILE_MODULE = "CUDA/12.8.0<b>*x*|[[a]]{{b}}''c''`d`_,\"http://e\""


def installed(name, *, parents=(), code=None, **evidence):
    """Returns the results for a healthy module. `code` is its GPU code, as a list of variants."""
    where = {"module": name, "parents": parents, "scope": Scope.STACK}
    results = [
        Result("load", Status.PASS, evidence={"dependencies": {}, **evidence}, **where),
        Result("paths", Status.PASS, evidence={"root": f"/apps/{name}"}, **where),
    ]
    if code:
        components = {"components": [{"name": "main", "variants": [code]}]}
        results.append(Result("gpu-code", Status.PASS, evidence=components, **where))
    return results


def node_with(*modules, name="n1", **header):
    """Returns the report of a node with these modules: names, results, or lists from `installed`."""
    results = []
    for module in modules:
        if isinstance(module, str):
            module = installed(module)
        results += module if isinstance(module, list) else [module]
    return node_report(name, *results, **header)


def busy_cluster(place, count):
    """Makes a store with a week of runs, 60 waived faults and a new one. Returns the options to read it."""
    modules = [installed(f"App{number}/1.0", description=f"Tool number {number}") for number in range(148)]
    old = [
        fault("root-missing", f"App{number}/1.0", message=f"/apps/{number} is gone") for number in range(60)
    ]
    new = fault("library-missing", "App99/1.0", message="app needs libz.so.1", check="programs")
    before = node_with(*modules, "GROMACS/2023", *old, age=6, driver="570.86.10")
    after = node_with(*modules, *old, new)
    closed = dataclasses.replace(node_report(counters="closed"), stack=after.stack)
    for run in (before, after):
        nodes = [closed if run is after and number == 3 else run for number in range(count)]
        keep(
            place / "store",
            *(dataclasses.replace(node, node=f"n{number}") for number, node in enumerate(nodes)),
        )
    waivers = [
        f"  - {{module: App{number}/1.0, reason: old, until: {days_ago(-9)[:10]}}}" for number in range(60)
    ]
    return "--store", place / "store", "--site", put(place / "site.yaml", "\n".join(["waivers:", *waivers]))
