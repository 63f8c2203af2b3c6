"""`doctor` in an ordinary user's own shell, with real Lmod, nvcc and ncu, on a replayed A100."""

import shutil

import pytest
from lab import put
from lab.command import MODPROOF, modproof, nodes_of
from lab.machines import Machine
from lab.stacks import CUDA, Stack, cc

SECRET = "hunter2"


class User:
    def __init__(self, top):
        self.stack, self.home = Stack(top / "apps"), top / "home"
        self.root = self.stack.cuda()
        self.home.mkdir()
        shutil.chown(self.home, "nobody")

    def types(self, script, machine=None):
        nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        full_script = (
            f'export MODULEPATH={self.stack.modules}; doctor() {{ {MODPROOF} doctor "$@"; }}; {script}'
        )
        inside = [*(machine.enter if machine else ()), *nobody, "bash", "-lc", full_script]
        return modproof(inside=inside, env={"HOME": str(self.home), "API_TOKEN": SECRET})

    def faults(self, setup, machine, *args):
        (node,) = nodes_of(self.types(f"{setup}; doctor --format json {' '.join(args)}", machine)).values()
        faults = [each for each in node["results"] if each["status"] in ("fail", "warn", "error")]
        return {each["cause"]: each for each in faults}


@pytest.fixture(scope="module")
def user(shared_place):
    return User(shared_place)


def test_a_healthy_shell_passes_in_one_screen(user, machine):
    done = user.types(f"module load {CUDA}; doctor", machine)
    assert done.returncode == 0, done.stdout
    assert f"ncu      2024.1.1, {user.root}/bin/ncu, from {CUDA}" in done.stdout
    assert "profile  works on GPU 0" in done.stdout and len(done.stdout.splitlines()) <= 12
    (profile,) = machine.log("profiles")
    assert profile.startswith(f"uid=65534 HOME={user.home} TMPDIR=/tmp/modproof-doctor-")


def test_each_remedy_fixes_its_problem(user, machine, place):
    foreign = put(place / "npm/ncu", "#!/bin/sh\necho 16.0.0\n", 0o755).parent
    stubs = put(place / "stubs/libcuda.so.1").parent
    put(machine.top / "tmp/closed/nsight-compute-lock", mode=0o600).parent.chmod(0o1777)
    breakages = {
        "ncu-not-on-path": ":",
        "ncu-foreign": f"module load {CUDA}; PATH={foreign}:$PATH",
        "tmpdir-unusable": f"module load {CUDA}; export TMPDIR=/scratch/gone",
        "lock-blocked": f"module load {CUDA}; export TMPDIR=/tmp/closed",
        "stub-library": f"module load {CUDA}; export LD_LIBRARY_PATH={stubs}:$LD_LIBRARY_PATH",
        "gpu-untested": f"module load {CUDA}; export CUDA_VISIBLE_DEVICES=",
    }
    for cause, setup in breakages.items():
        faults = user.faults(setup, machine)
        assert (list(faults), faults[cause]["evidence"]["who_acts"]) == ([cause], "you")
        assert user.faults(f"{setup}; {faults[cause]['remedy']}", machine) == {}


def test_a_path_that_the_user_replaced_is_for_the_user_to_fix(user, machine):
    setup = f"module load {CUDA}; PATH=/usr/bin:/bin"
    remedy = user.faults(setup, machine)["ncu-not-on-path"]["remedy"]
    assert user.faults(f"{setup}; {remedy}", machine) == {}


def test_a_tools_error_gives_no_secret_away(user, place):
    foreign = put(
        place / "bin/ncu", '#!/bin/sh\necho "refused $API_TOKEN at https://a:b0b@host" >&2; exit 1', 0o755
    )
    said = user.types(f"PATH={foreign.parent}:$PATH; doctor").stdout
    assert "refused *** at https://***@host" in said


def test_several_problems_are_all_named_and_no_secret_is(user, machine, place):
    stubs = put(place / "stubs/libcuda.so.1").parent
    done = user.types(f"export TMPDIR=/gone LD_LIBRARY_PATH={stubs}; doctor; doctor --format json", machine)
    assert all(
        f"FAIL   {cause}" in done.stdout for cause in ("ncu-not-on-path", "stub-library", "tmpdir-unusable")
    )
    assert f"you can fix this: module load {CUDA}" in done.stdout
    assert SECRET not in done.stdout and not machine.log("launches")


def test_closed_counters_are_for_the_admins_to_fix_and_the_store_names_other_nodes(user, machine, place):
    store = place / "store"
    assert user.stack.check("--store", store, "--node-name", "good1", inside=machine.enter)["exit"] == 0
    machine.counters(open=False)
    done = user.types(f"module load {CUDA}; doctor --store {store}", machine)
    assert (
        done.returncode == 2 and "the admins must act" in done.stdout and "ncu works on good1" in done.stdout
    )
    assert "ssh good1" in user.types(f"module load {CUDA}; doctor --store {store}").stdout


@pytest.mark.parametrize("policy", ["closed", "pending"])
def test_counters_that_are_closed_by_policy_send_the_user_to_another_node(user, machine, place, policy):
    store = place / "store"
    user.stack.check("--store", store, "--node-name", "good1", inside=machine.enter)
    machine.counters(open=False)
    machine.on_entry("hostname n1")
    site = put(place / "site.yaml", f"store: {store}\nnodes: {{n1: {{profiling: {policy}}}}}")
    faults = user.faults(f"module load {CUDA}", machine, f"--site {site}")
    assert list(faults) == ["counters-closed-by-policy"]
    (fault,) = faults.values()
    assert fault["evidence"]["who_acts"] == "you" and fault["remedy"] == "ssh good1"


def test_a_busy_gpu_is_not_used(user, machine):
    machine.set(0, processes=1)
    assert list(user.faults(f"module load {CUDA}", machine)) == ["gpu-busy"]
    assert machine.log("launches") == machine.log("profiles") == []


def test_a_broken_gpu_is_for_the_admins_to_fix(user, machine):
    machine.set(cuda_error=214)
    assert user.faults(f"module load {CUDA}", machine)["gpu-error"]["evidence"]["who_acts"] == "the admins"


def test_a_login_node_says_how_to_get_to_a_gpu(user):
    done = user.types(f"module load {CUDA}; doctor")
    assert done.returncode == 3 and "--gres=gpu:1 --pty bash" in done.stdout and f"from {CUDA}" in done.stdout


def test_a_program_is_judged_with_its_libraries_and_not_run(user, place):
    machine = Machine(place / "machine")
    source = put(place / "k.cu", "__global__ void k(int *p) { *p = 1; }\n")
    flags = "-gencode=arch=compute_70,code=sm_70 -shared -Xcompiler=-fPIC"
    build = f"NVCC_APPEND_FLAGS= nvcc {flags} {source} -o ~/libk.so"
    user.types(f"module load {CUDA}; {build}; :", machine)
    code = f'#include <stdio.h>\nint main() {{ fopen("{user.home}/ran", "w"); }}'
    program = cc(
        place / "app", code, "-Wl,--no-as-needed", user.home / "libk.so", "-Wl,--allow-shlib-undefined"
    )
    faults = user.faults(f"module load {CUDA}", machine, str(program))
    assert list(faults) == ["no-gpu-code"], faults
    assert faults["no-gpu-code"]["message"] == "libk.so holds code only for sm_70; the A100 is sm_80"
    assert not (user.home / "ran").exists()
    assert "there is no program 'gone'" in user.types("doctor gone").stderr
