"""Tests each module in ReFrame's fastest way that gives a result for each: one Lmod call, inside the job."""

import os
from pathlib import Path

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import parameter, run_after, sanity_function

LINES = map(str.split, Path(os.environ["LIST"]).read_text().splitlines())
MODULES = {name: (program, parents) for name, program, *parents in LINES}


@rfm.simple_test
class Load(rfm.RunOnlyRegressionTest):
    name_in_tree = parameter(MODULES)
    valid_systems = valid_prog_environs = ["*"]  # noqa: RUF012
    sourcesdir = None
    time_limit = "60s"

    @run_after("init")
    def pick(self):
        name = self.name_in_tree
        program, parents = MODULES[name]
        package = name.split("/")[0].replace("-", "MIN").replace("+", "PLUS").replace(".", "")
        load = " ".join(["module load", *parents, name])
        found = f"p=$(which {program}) && [[ $p == $EBROOT{package.upper()}/* ]]"
        self.executable = f"{load} && {found} && $p --version && echo CHECK_OK"

    @sanity_function
    def ok(self):
        return sn.assert_found("CHECK_OK", self.stdout)
