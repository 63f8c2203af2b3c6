"""ReFrame's fastest form with one result per module: one Lmod call per test, made in the job."""

import os
from pathlib import Path

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import parameter, run_after, sanity_function

PROGRAMS = dict(line.split() for line in Path(os.environ["TREE"], "list.txt").read_text().splitlines())


@rfm.simple_test
class Load(rfm.RunOnlyRegressionTest):
    name_in_tree = parameter(PROGRAMS)
    valid_systems = valid_prog_environs = ["*"]  # noqa: RUF012
    sourcesdir = None
    time_limit = "60s"

    @run_after("init")
    def pick(self):
        name = self.name_in_tree
        root = "$EBROOT" + name.split("/")[0].upper()
        found = f"p=$(which {PROGRAMS[name]}) && [[ $p == {root}/* ]]"
        self.executable = f"module load {name} && {found} && $p --version && echo CHECK_OK"

    @sanity_function
    def ok(self):
        return sn.assert_found("CHECK_OK", self.stdout)
