"""--node-only finds the same faults of the node as a full run, and drains for no fault of the stack."""

import os
import shutil
from pathlib import Path

import pytest
from lab import put
from lab.command import modproof, nodes_of
from lab.machines import Machine
from lab.stacks import CUDA, Stack, replace

BOTH_WAYS = pytest.mark.parametrize("how", [(), ("--node-only",)], ids=["full", "node-only"])


@pytest.fixture
def stack(stack):
    for name in "ABCDE":
        stack.add(f"{name}/1")
    return stack


def verdict(stack, machine, *args, site=None):
    """Returns what a health check would get: the cause that drains, `undecided`, or nothing."""
    words = ("check", "--site", stack.site(**site or {}), "--format", "drain-reason", *args)
    said = modproof(*words, inside=machine.enter).stdout
    return said.removeprefix("modproof: ").partition(":")[0]


def emptied(folder):
    shutil.rmtree(folder)
    folder.mkdir()
    return folder


def list_in_fstab(machine, folder):
    put(machine.top / "etc/fstab", f"server:/export {folder} nfs ro 0 0\n")


def test_one_kernel_and_one_profile_on_each_gpu_and_no_module_is_judged(stack, place):
    machine = Machine(place / "machine", gpus=["A100", "A100"])
    stack.cuda()
    stack.cuda("CUDA/12.4.0")
    stack.add("CUDA/12.9.0")  # The newest has lost its toolkit.
    stack.file("Broken/1", "error('no')")
    found = stack.check("--node-only", inside=machine.enter)
    assert (found["exit"], found["node_only"], found["complete"], found.modules) == (0, True, False, set())
    profiles = [(each["module"], each["gpu"], each["status"]) for each in found.where(check="profile")]
    assert profiles == [(CUDA, 0, "pass"), (CUDA, 1, "pass")]
    assert len(machine.log("profiles")) == 2


@pytest.mark.parametrize("system", ["lmod-8.6", "modules-5"])
def test_a_toolkit_is_found_behind_a_parent_and_with_a_dependency(place, machine, system):
    stack = Stack(place / "other", system)
    level = stack.top / "gcc-13"
    stack.add("GCC/13", stack.call("prepend_path", "MODULEPATH", level))
    stack.add("zlib/1.3")
    stack.cuda(CUDA, stack.call("load", "zlib/1.3"))
    level.mkdir()
    (stack.modules / "CUDA").rename(level / "CUDA")
    profile = stack.check("--node-only", inside=machine.enter).one("profile")
    assert (profile["status"], profile["parents"]) == ("pass", ["GCC/13"])


def test_with_no_toolkit_the_gpu_still_runs_a_kernel(stack, machine):
    assert stack.check("--node-only", inside=machine.enter).says("kernel") == ("pass", None)
    machine.set(wrong=1)
    assert verdict(stack, machine, "--node-only") == "gpu-error"


@BOTH_WAYS
def test_an_empty_mount_point_among_two_module_trees(stack, machine, place, how):
    (second := place / "second").mkdir()
    put(machine.top / "etc/profile.d/zz.sh", f"export MODULEPATH={stack.modules}:{second}")
    found_by_login = {"modulepath": []}
    assert verdict(stack, machine, *how, site=found_by_login) == ""
    assert verdict(stack, machine, *how, site={"modulepath": [str(stack.modules), str(second)]}) == ""
    list_in_fstab(machine, second)
    assert verdict(stack, machine, *how, site=found_by_login) == "tree-missing"


@BOTH_WAYS
def test_an_emptied_vendor_folder_is_a_fault_of_the_stack_unless_it_is_a_mount_point(
    stack, machine, place, how
):
    (vendor := place / "vendor").mkdir()
    for name in ("Solver/1", "Mesher/1"):
        stack.add(name, root=vendor / name)
    assert verdict(stack, machine, *how) == ""
    list_in_fstab(machine, vendor)
    assert verdict(stack, machine, *how) == "tree-missing"


def test_a_lost_mount_is_seen_though_the_sample_would_miss_its_one_module(stack, machine, place):
    for number in range(700):
        stack.add(f"App{number}/1", root=stack.top / "software/A/1")
    (vendor := place / "vendor").mkdir()
    stack.add("0Solver/1", root=vendor / "2024")
    list_in_fstab(machine, vendor)
    found = stack.check("--node-only", inside=machine.enter).one("software_trees")
    assert (found["status"], found["scope"], found["cause"]) == ("fail", "stack", "tree-missing")
    assert "if it is no longer used" in found["remedy"]


@BOTH_WAYS
def test_what_is_the_same_on_all_nodes_of_a_type_gives_no_reason_to_drain(stack, machine, place, how):
    (retired := place / "retired").mkdir()
    stack.add("Old/1", root=retired / "Old/1")
    list_in_fstab(machine, retired)
    assert verdict(stack, machine, *how) == ""

    for mistake in (
        {"login_shells": ["zsh"]},
        {"module_command": "/opt/lmod/8.7.1/libexec/lmod"},
        {"modulepath": [f"{place}/empty/modules"]},
    ):
        (place / "empty").mkdir(exist_ok=True)
        machine.on_entry("[ ! -e /usr/bin/zsh ] || mount --bind /dev/null /usr/bin/zsh")
        assert verdict(stack, machine, *how, site=mistake) == "undecided"

    for device in (machine.top / "dev").glob("nvidia*"):
        shutil.chown(device, group="video")
        device.chmod(0o660)
    assert "only the group video" in stack.check(*how, inside=machine.enter).one("device_files")["message"]
    assert verdict(stack, machine, *how) == "undecided"

    for_some = '[ "$(id -u)" -lt 1000 ] && . /usr/share/lmod/lmod/init/bash'
    put(machine.top / "etc/profile.d/lmod.sh", for_some)
    assert stack.check(*how, inside=machine.enter).says("login") == ("error", "login-broken")
    assert verdict(stack, machine, *how) == "undecided"


def test_lost_software_is_seen_where_modulefiles_compute_their_paths(place, machine):
    stack = Stack(place / "other")
    for name in "ABC":
        root = stack.add(f"{name}/1")
        stack.file(f"{name}/1", 'prepend_path("PATH", pathJoin(os.getenv("SW"), myModuleFullName(), "bin"))')
    site = {"environment": {"SW": str(root.parent.parent)}}
    assert verdict(stack, machine, "--node-only", site=site) == ""
    emptied(root.parent.parent)
    assert verdict(stack, machine, "--node-only", site=site) == "tree-missing"


@BOTH_WAYS
def test_software_that_is_gone_from_a_shared_filesystem_drains_nothing(stack, machine, how):
    # An empty filesystem of a kind that is no local disk.
    machine.on_entry(f"mount -t mqueue none {stack.top}/software; chmod 755 {stack.top}/software")
    machine.enter = ["unshare", "--ipc", *machine.enter]
    list_in_fstab(machine, stack.top / "software")
    found = stack.check(*how, inside=machine.enter).one("software_trees")
    assert (found["status"], found["scope"]) == ("fail", "stack")
    assert verdict(stack, machine, *how) != "tree-missing"


@BOTH_WAYS
def test_a_broken_toolkit_or_a_broken_shared_script_drains_nothing(stack, machine, place, how):
    root = stack.cuda()
    replace(root / "targets/x86_64-linux/lib/libcuda.so.1", "not a library")
    assert verdict(stack, machine, *how) == ""
    put(place / "site/SitePackage.lua", "this is not Lua")
    hook = {"environment": {"LMOD_PACKAGE_PATH": str(place / "site")}}
    assert verdict(stack, machine, *how, site=hook) == "undecided"
    put(machine.top / "etc/profile.d/lmod.sh", f". {place}/renamed/init.sh")
    assert verdict(stack, machine, *how) == "undecided"
    put(machine.top / "etc/profile.d/lmod.sh", f"if [ -f {place}/init.sh ]; then . {place}/init.sh; fi")
    assert verdict(stack, machine, *how) == "undecided"
    put(machine.top / "etc/profile.d/lmod.sh")
    assert verdict(stack, machine, *how) == "login-broken"


@pytest.mark.parametrize("is_listed", [True, False])
def test_nothing_is_written_beneath_a_lost_mount(stack, machine, is_listed):
    software = emptied(stack.top / "software")
    if is_listed:
        list_in_fstab(machine, software)
    found = stack.check("--store", software / "modproof", inside=machine.enter)
    assert found.says("software_trees") == ("fail", "tree-missing")
    assert f"{software} " in found.one("store")["message"]
    assert list(software.iterdir()) == []


def test_only_the_sites_checks_of_the_node_run(stack, machine, place):
    put(
        place / "checks/own.py",
        """import pytest
def test_of_the_stack(module): assert False
@pytest.mark.scope("node")
def test_fan(): pass
@pytest.mark.scope("node")
@pytest.mark.modules("[AB]/*")
def test_fabric(module): assert module.run("b").ok
""",
    )
    shutil.rmtree(stack.top / "software/A")
    found = stack.check("--node-only", "--checks", place / "checks", inside=machine.enter)
    assert found.says("fan") == found.says("fabric", "B/1") == ("pass", None)
    assert len(found.where(check="fabric")) == 1 and not found.where(check="of_the_stack")


def test_it_ends_stored_faults_of_the_node_and_leaves_those_of_the_stack_open(stack, machine, place):
    def open_failures():
        (node,) = nodes_of(modproof("report", "--store", place / "store", "--format", "json")).values()
        return {cause for cause in node.causes if cause.startswith("fail")}

    stack.cuda()
    stack.cuda("CUDA/12.4.0")
    shutil.rmtree(stack.top / "software/A")
    machine.set(cuda_error=999)
    stack.check("--store", place / "store", inside=machine.enter)
    assert open_failures() == {"fail gpu-error", "fail root-missing"}
    machine.set(cuda_error=0)
    stack.check("--node-only", "--store", place / "store", inside=machine.enter)
    assert open_failures() == {"fail root-missing"}


def test_a_kernel_that_runs_outranks_the_fabric_state_that_the_driver_reports(stack, machine):
    stack.cuda()
    machine.set(0, fabric=2)
    assert verdict(stack, machine, "--node-only") == ""
    machine.set(cuda_error=802)
    assert verdict(stack, machine, "--node-only") == "fabric-not-ready"


@pytest.mark.parametrize("is_a_level", [False, True], ids=["second tree", "hierarchy"])
@pytest.mark.parametrize(("in_the_large_tree", "drains"), [(False, ""), (True, "tree-missing")])
def test_the_share_that_is_gone_is_of_the_whole_stack(place, machine, is_a_level, in_the_large_tree, drains):
    stack, large = Stack(place / "other"), place / "large"
    (gone := place / "gone").mkdir()
    working = stack.add("GCC/13", *[stack.call("prepend_path", "MODULEPATH", large)] * is_a_level)
    for tree, count, is_gone in (
        (stack.modules, 210, not in_the_large_tree),
        (large, 700, in_the_large_tree),
    ):
        for number in range(count):
            name = f"{tree.name}{number}/1"
            if not (is_a_level and tree == stack.modules and number > 100):
                stack.add(name, under=tree, root=gone / name if is_gone else working)
    trees = [str(stack.modules)] if is_a_level else [str(stack.modules), str(large)]
    assert verdict(stack, machine, "--node-only", site={"modulepath": trees}) == drains


def test_a_missing_mount_that_only_computed_paths_lead_to(stack, machine, place):
    (vendor := place / "vendor").mkdir()
    put(machine.top / "etc/fstab", f"/dev/sdb1 /mnt/usb auto noauto,user\nserver:/v {vendor} nfs ro\n")
    assert verdict(stack, machine, "--node-only") == ""
    for number in range(20):
        stack.file(f"Tool{number}/1", 'prepend_path("PATH", os.getenv("TOOLS"))')
    site = {"environment": {"TOOLS": str(stack.top / "software/A/1/bin")}}
    assert verdict(stack, machine, "--node-only", site=site) == "undecided"
    site = {"environment": {"TOOLS": str(vendor / "tools/bin")}}
    assert verdict(stack, machine, "--node-only", site=site) == "tree-missing"


def test_a_controller_that_does_not_answer_decides_nothing(stack, place):
    put(place / "bin/scontrol", "#!/bin/sh\necho Unable to contact slurm controller >&2; exit 1\n", 0o755)
    words = ("check", "--node-only", "--site", stack.site(), "--format", "drain-reason")
    done = modproof(*words, env={"PATH": f"{place}/bin:/usr/bin:/bin"})
    assert (done.returncode, done.stdout) == (0, "undecided: the check gpus could not rule a fault out\n")


@BOTH_WAYS
@pytest.mark.parametrize("room", [1, 2])
def test_a_user_at_its_process_limit_is_an_error_and_no_reason_to_drain(stack, machine, how, room):
    passwd = machine.top / "etc/passwd"
    uid = 47000 + os.getpid() % 900
    put(passwd, f"{Path('/etc/passwd').read_text()}crowded:x:{uid}:{uid}::/nonexistent:/bin/sh\n")
    limited = [*machine.enter, "prlimit", f"--nproc={room}"]
    words = ("check", "--site", stack.site(user="crowded"), "--timeout", "3", *how)
    (node,) = nodes_of(modproof(*words, "--format", "json", inside=limited)).values()
    assert (node["exit"], node.causes) == (3, {"error process-limit"})
