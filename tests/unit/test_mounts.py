"""The mount tables, and how they decide whether a lost tree is a fault of the node or of the stack."""

import pytest
from lab.facts import judge, module, stack

from checks import test_installs
from modproof.base import mounts
from modproof.base.mounts import Mounts
from modproof.observe.gaps import Gap, GapKind
from modproof.observe.installs.install import Install
from modproof.results.causes import Scope
from modproof.survey.installs.lost_trees import find_lost_trees

TABLES = {
    "/etc/fstab": """# server:/old /old nfs defaults 0 0
UUID=1 / xfs defaults 0 0
UUID=2 none swap sw 0 0
server:/apps\t/apps/\tnfs4\tro\t0\t0
server:/my\\040vendor /apps/my\\040vendor nfs ro 0 0
gpfs0 /gpfs gpfs rw,noauto 0 0
/dev/sdz1 /spare ext4 noauto 0 0
server:/opt /opt nfs ro 0 0
""",
    "/proc/self/mountinfo": """1 0 8:1 / / rw shared:1 - xfs /dev/sda1 rw
2 1 0:40 / /apps rw - autofs systemd-1 rw
3 2 0:41 / /apps ro shared:7 master:2 - nfs4 server:/apps ro
4 1 0:42 / /opt/sw ro - lustre 10.0.0.1@o2ib:/sw ro
""",
}


def test_the_tables_are_read(monkeypatch):
    monkeypatch.setattr(mounts, "contents", lambda path: TABLES.get(path, ""))
    table = Mounts.read()
    assert table.unmounted == ["/apps/my vendor", "/gpfs", "/opt"]
    assert table.unmounted_above("/apps/my vendor/x/1") == "/apps/my vendor"
    assert table.unmounted_above("/apps/zlib") is table.unmounted_above("/opt/sw/zlib") is None
    assert table.is_shared("/apps/zlib") and table.is_shared("/opt/sw") and not table.is_shared("/usr")


@pytest.mark.parametrize(
    ("lost", "signs", "scope", "may_be_shared"),
    [
        (1, {"mount": True}, Scope.STACK, False),
        (3, {"mount": True}, Scope.NODE, False),
        (3, {"hollow": True}, None, False),
        (5, {"hollow": True}, Scope.NODE, False),
        (5, {}, Scope.NODE, True),
        (10, {"hollow": True, "shared": True}, Scope.STACK, False),
    ],
)
def test_whether_lost_software_is_a_fault_of_the_node_or_of_the_stack(lost, signs, scope, may_be_shared):
    def gone(name):
        return module(name, install=Install(root_gap=Gap(f"/sw/{name}", GapKind.MISSING, "/sw", **signs)))

    modules = [gone(f"App{n}/1") if n < lost else module(f"App{n}/1") for n in range(10)]
    found = judge(
        test_installs.test_software_trees, stack=stack(*modules), lost_trees=find_lost_trees(modules)
    )
    assert [problem.scope or Scope.NODE for problem in found.problems] == ([scope] if scope else [])
    assert ("may_be_shared" in found.evidence) == may_be_shared
