"""What a site's check is given: ids, commands, work folders, the node, and its failures in words."""

import subprocess

import pytest
from lab import put
from lab.command import CRON, modproof, nodes_of
from lab.install import PREFIX
from lab.machines import Machine
from lab.stacks import Stack

OWN_NAMES = [
    *("card", "kit", "entry", "required", "pair", "survey", "gpu", "toolkit"),
    *("plan", "module", "user", "node", "stack", "problems", "evidence", "work_folder"),
]

ASSERTIONS = """
def test_bare(user):
    done = user.run("sh", "-c", "echo $((6 * 7)); exit 3")
    assert done.ok

def test_only_stderr(user):
    done = user.run("sh", "-c", "echo $((6 * 8)) >&2; exit 4")
    assert done.ok, done.output

def test_inline(user):
    assert user.run("sh", "-c", "echo $((6 * 9)); exit 5").ok, "it should work"

def test_first_of_two(user):
    first = user.run("sh", "-c", "echo $((7 * 7)); exit 6")
    user.run("true")
    assert first.ok

def test_one_of_a_list(user):
    runs = [user.run("sh", "-c", "echo $((7 * 8)); exit 7"), user.run("true")]
    assert all(done.ok for done in runs)

def test_text_of_the_first(user):
    text = user.run("echo", "no cuda").stdout
    user.run("true")
    assert "CUDA" in text
"""
MORE_ASSERTIONS = """
import pytest
from _helper import require_count, require_success

pytestmark = pytest.mark.scope("node")  # The text lists only so many problems under one heading.

def test_own_words(user):
    assert "CUDA" in user.run("echo", "cpu only").stdout, "built without CUDA"

def test_other_status(user):
    status = user.run("false").status
    assert status == 2

def test_in_a_helper(user):
    first = user.run("sh", "-c", "echo $((8 * 8)); exit 8")
    user.run("true")
    require_success(first)

def test_values_in_a_helper():
    require_count(3)

def test_long(user):
    assert user.run("sh", "-c", "seq 500; echo $((9 * 9)) >&2; exit 9", "x" * 500).ok

def test_killed(user):
    assert user.run("sh", "-c", "kill -SEGV $$").ok
"""
HELPER = """
def require_success(done):
    assert done.ok

def require_count(count):
    assert count == 4
"""

WORK_FOLDERS = """
import shutil, pytest

@pytest.fixture(params=["tmp_path", "work_folder", "factory", "base", "subfolder"])
def folder(request, tmp_path, work_folder, tmp_path_factory):
    if request.param == "subfolder":
        (tmp_path / "a/b").mkdir(parents=True)
        return tmp_path / "a/b"
    if request.param == "factory":
        return tmp_path_factory.mktemp("build")
    return tmp_path_factory.getbasetemp() if request.param == "base" else locals()[request.param]

def test_compiles(folder, user):
    (folder / "hello.c").write_text('#include <stdio.h>\\nint main() { puts("hello"); }')
    assert user.run("cc", folder / "hello.c", "-o", folder / "hello").ok
    assert user.run("sh", "-c", "./hello >said; mkdir locked; chmod 0 locked", cwd=folder).ok
    assert (folder / "said").read_text() == "hello\\n"

def test_sticky(tmp_path, user):
    (tmp_path / "mine").touch()
    assert not user.run("rm", "-f", tmp_path / "mine").ok

def test_removes_one(tmp_path, work_folder):
    shutil.rmtree(tmp_path)

def test_starts_empty(tmp_path, work_folder):
    assert [*tmp_path.iterdir(), *work_folder.iterdir()] == []

def test_fixed_name(tmp_path_factory, tmpdir_factory):
    assert tmp_path_factory.mktemp("data", numbered=False).name == "data"
    assert tmpdir_factory.mktemp("old").exists()
"""

RUN = """
import pytest

def test_input(user):
    assert user.run("cat", input="text").stdout == "text"
    assert user.run("wc", "-c", input=bytes(range(256)) * 1000).stdout == "256000\\n"
    assert user.run("cat").stdout == ""

@pytest.mark.modules("Tool/*")
def test_env(module):
    assert module.run("sh", "-c", "echo $N $EBROOTTOOL", env={"N": 4}).stdout == f"4 {module.root}\\n"
    assert module.run("sh", "-c", "echo $N").stdout == "\\n"

def test_cwd(user):
    assert user.run("pwd", cwd="/usr").stdout == "/usr\\n"
    assert user.run("pwd").stdout == user.env["HOME"] + "\\n"

def test_no_such_cwd(user):
    assert user.run("true", cwd="/no/such/folder").ok

def test_short_timeout(user):
    user.run("sleep", "1.5", timeout=0.1)

def test_default_timeout(user):
    user.run("sleep", "60")

def test_long_timeout(user):
    assert user.run("sleep", "15", timeout=100).ok  # Longer than the limits of the check and of its file.
"""

NODE = """
import pytest

def test_node(node, evidence):
    evidence.update(name=node.name, gpus=[[gpu.index, gpu.model] for gpu in node.gpus])

@pytest.mark.gpu
def test_on_gpus(node, user, evidence):
    assert node.gpus
    evidence["visible"] = user.run("printenv", "CUDA_VISIBLE_DEVICES").stdout.strip()

def test_nvcc(): pass
"""


def statuses(found, *checks):
    return {name: found.one(name)["status"] for name in checks}


@pytest.fixture
def stack(place):
    stack = Stack(place / "apps")
    stack.add("Tool/1")
    return stack


def test_a_failure_under_one_of_our_ids_reaches_a_later_report(stack, place):
    names = ["peers", "store", "fresh", "reported", "complete", "policy_gpus"]
    put(place / "checks/site.py", "".join(f"def test_{name}(): assert False\n" for name in names))
    put(place / "checks/peers.py", "import no_such_module")
    site = stack.site(checks=[str(place / "checks")])
    done = modproof("check", "--site", site, "--store", place / "store", "--format", "json")
    assert done.returncode == 2
    expected = {"peers.peers": "error", **{f"site.{name}": "fail" for name in names}}
    for source in ([put(place / "run.json", done.stdout)], ["--store", place / "store"]):
        (found,) = nodes_of(modproof("report", *source, "--site", site, "--format", "json")).values()
        assert (statuses(found, *expected), found["exit"]) == (expected, 2)


def test_a_site_may_use_any_name_for_its_fixtures_and_parameters(stack, place):
    fixtures = parameters = "import pytest\n"
    for name in OWN_NAMES:
        fixtures += f"@pytest.fixture\ndef {name}(): return 'mine'\n"
        fixtures += f"def test_fixture_{name}({name}): assert {name} != 'mine', 'it ran'\n"
        parameters += f"@pytest.mark.parametrize('{name}', ['mine'])\n"
        parameters += f"def test_parameter_{name}({name}): assert {name} != 'mine', 'it ran'\n"
    put(place / "checks/fixtures.py", fixtures)
    put(place / "checks/parameters.py", parameters)
    found = stack.check("--checks", place / "checks")
    ran = [result["check"] for result in found.where(status="fail", message="it ran", module=None)]
    assert sorted(ran) == sorted(
        [f"fixture_{name}" for name in OWN_NAMES] + [f"parameter_{name}[mine]" for name in OWN_NAMES]
    )


@pytest.mark.parametrize(
    "trouble", ["", "import no_such_module", "def (", "import os; os._exit(0)"], ids=repr
)
def test_an_id_does_not_depend_on_whether_an_earlier_file_works(stack, place, trouble):
    same = "import pytest\ndef test_same(): pass\n"
    same += "@pytest.mark.parametrize('n', [1])\ndef test_n(n): pass\n"
    put(place / "checks/first.py", same + trouble)
    put(place / "checks/second.py", same + "def test_first(): pass")
    found = stack.check("--checks", place / "checks")
    expected = dict.fromkeys(["second.same", "second.n[1]", "first"], "pass")
    expected.update({"first.first": "error"} if trouble else {"same": "pass", "n[1]": "pass"})
    assert statuses(found, *expected) == expected


def test_the_text_report_shows_the_command_behind_a_failed_assertion(stack, place):
    put(place / "checks/site.py", ASSERTIONS)
    put(place / "checks/more.py", MORE_ASSERTIONS)
    put(place / "checks/_helper.py", HELPER)
    done = modproof("check", "--site", stack.site(), "--checks", place / "checks")
    lines = [line.strip() for line in done.stdout.splitlines()]
    expected = [
        "bare: `sh -c 'echo $((6 * 7)); exit 3'` exited 3: 42",
        "only_stderr: `sh -c 'echo $((6 * 8)) >&2; exit 4'` exited 4: 48",
        "inline: it should work: `sh -c 'echo $((6 * 9)); exit 5'` exited 5: 54",
        "first_of_two: `sh -c 'echo $((7 * 7)); exit 6'` exited 6: 49",
        "one_of_a_list: `sh -c 'echo $((7 * 8)); exit 7'` exited 7: 56",
        "text_of_the_first: assert 'CUDA' in 'no cuda\\n': `echo 'no cuda'` exited 0: no cuda",
        "own_words: built without CUDA",
        "`echo 'cpu only'` exited 0: cpu only",
        "other_status: assert 1 == 2: `false` exited 1",
        "in_a_helper: `sh -c 'echo $((8 * 8)); exit 8'` exited 8: 64",
        "values_in_a_helper: assert 3 == 4",
        "killed: `sh -c 'kill -SEGV $$'` was killed by SIGSEGV",
    ]
    assert [line for line in expected if line not in lines] == [], done.stdout
    assert "xxx...` exited 9: 81 1 2 3" in done.stdout
    assert done.returncode == 2


def test_the_check_and_the_user_share_a_work_folder_that_is_removed(stack, place):
    put(place / "checks/one.py", WORK_FOLDERS)
    put(place / "checks/two.py", WORK_FOLDERS)
    (place / "tmp").mkdir()
    found = stack.check("--checks", place / "checks", env={"TMPDIR": str(place / "tmp")})
    assert found.faults == {}, found.where(status="fail") + found.where(status="error")
    assert len([result for result in found["results"] if "compiles[" in result["check"]]) == 10
    assert list((place / "tmp").iterdir()) == []


def test_run_takes_input_an_environment_a_folder_and_a_timeout(stack, place):
    put(place / "checks/site.py", RUN)
    found = stack.check("--checks", place / "checks", "--timeout", "2")
    working = ["input", "env", "cwd", "long_timeout"]
    assert statuses(found, *working) == dict.fromkeys(working, "pass")
    assert found.says("short_timeout") == found.says("default_timeout") == ("error", "timeout")
    message = found.one("no_such_cwd")["message"]
    assert message == "`true` exited 127: /no/such/folder: No such file or directory"


def test_the_node_and_the_gpu_mark(stack, place):
    put(place / "checks/site.py", NODE)
    arguments = ("--checks", place / "checks", "--node-name", "n7")
    cpu_node = stack.check(*arguments, inside=Machine(place / "cpu", []).enter)
    assert cpu_node.one("node")["evidence"] == {"name": "n7", "gpus": []}
    assert cpu_node.says("on_gpus") == ("n/a", "no-gpu")

    stack.cuda()
    machine = Machine(place / "gpu", ["A100", "H100"])
    gpu_node = stack.check(*arguments, inside=machine.enter)
    gpus = [[0, "NVIDIA A100-SXM4-40GB"], [1, "NVIDIA H100 80GB HBM3"]]
    assert gpu_node.one("node")["evidence"] == {"name": "n7", "gpus": gpus}
    assert gpu_node.says("on_gpus") == ("pass", None)
    assert cpu_node.says("site.nvcc") == gpu_node.says("site.nvcc") == ("pass", None)

    def given(visible):
        return stack.check("Tool/1", *arguments, inside=machine.enter, env={"CUDA_VISIBLE_DEVICES": visible})

    assert given("").says("on_gpus") == ("n/a", "gpu-untested")
    assert given("1").one("on_gpus")["evidence"] == {"visible": "1"}


def test_plain_pytest_runs_a_sites_file(stack, place):
    checks = """
import pytest
from modproof.api import not_applicable, warn

pytest_plugins = ["modproof.engine.plugin"]

@pytest.mark.modules("Tool/*")
def test_runs(module, node, work_folder):
    assert module.run("touch", node.name, cwd=work_folder).ok
def test_fails(user): assert user.run("false").ok
def test_drifts(): warn("soon")
def test_elsewhere(): not_applicable("not here")
@pytest.mark.bench
def test_bench_slow(): assert False
"""
    words = [PREFIX / "bin/pytest", put(place / "mine/test_site.py", checks), "-v"]
    env = {**CRON, "MODPROOF_SITE": str(stack.site())}
    done = subprocess.run(words, cwd=place / "mine", env=env, capture_output=True, text=True, timeout=120)
    assert "test_runs[Tool/1] PASSED" in done.stdout, done.stdout + done.stderr
    assert "1 failed, 2 passed, 2 skipped" in done.stdout and done.returncode == 1
    assert "check-failed: soon" in done.stdout and "ERROR" not in done.stdout, done.stdout

    found = stack.check("--checks", place / "mine")
    expected = {"runs": "pass", "fails": "fail", "drifts": "warn", "elsewhere": "n/a"}
    assert statuses(found, *expected) == expected


MISTAKES = """
import time
import pytest

def test_forgot_ok(user):
    assert user.run("false")

def test_path_as_input(user, work_folder):
    assert "ERROR" not in user.run("cat", input=work_folder / "log").stdout

def test_list_as_command(user):
    assert user.run(["true"]).ok

def test_caught_timeout(user):
    try:
        user.run("sleep", "64", timeout=0.2)
    except Exception:
        pass

@pytest.mark.modules("Nothing/*")
def test_mark_alone():
    pass

@pytest.mark.scope(name="Node")
def test_scope_spelling(user):
    first, second = user.run("false"), user.run("echo", "x")
    assert not first.ok and second.stdout == "y"

@pytest.mark.scope("nodes")
def test_scope_typo():
    pass

def test_unset(user):
    assert not user.run("printenv", "HOME", env={"HOME": None}).ok

def test_last_words(user):
    assert user.run("sh", "-c", "seq 999 >&2; echo $((6 * 7))nd >&2; false").ok
"""


def test_a_mistake_in_a_check_is_never_a_pass(stack, place):
    stack.add("App/1")
    put(place / "checks/slips.py", MISTAKES)
    put(place / "checks/twice.py", "def test_same(): assert False\ndef test_same(): pass")
    found = stack.check("--checks", place / "checks")
    expected = {
        "forgot_ok": ("fail", "`false` exited 1"),
        "path_as_input": ("error", "give its content (line 9, in test_path_as_input)"),
        "list_as_command": ("error", "one by one"),
        "caught_timeout": ("error", "`sleep 64` did not end in time"),
        "mark_alone": ("error", "none of them exists"),
        "scope_spelling": ("fail", "== 'y'"),
        "scope_typo": ("error", "neither 'node' nor 'stack'"),
        "unset": ("pass", ""),
        "last_words": ("fail", "42nd"),
        "twice": ("error", "test_same is defined twice"),
    }
    for name, (status, words) in expected.items():
        assert found.one(name)["status"] == status and words in found.one(name)["message"], found.one(name)
    assert found.one("scope_spelling")["scope"] == "node"
