"""One problem of a check hides no other, and one cause stays one fault."""

import shutil
from datetime import date

from lab.command import modproof
from lab.machines import Machine
from lab.stacks import cc


def waiver(cause):
    return {"cause": cause, "reason": "known", "until": date(2999, 1, 1)}


def test_a_waiver_for_one_problem_lets_the_next_through(stack):
    shutil.rmtree(stack.add("Gone/1"))
    stack.add("Other/1")
    modules = {"Gone/1": {"root": "/elsewhere"}}
    for waived, left in (("root-mismatch", "root-missing"), ("root-missing", "root-mismatch")):
        found = stack.check(site={"modules": modules, "waivers": [waiver(waived)]})
        assert (found.faults, found["exit"]) == ({"Gone/1": f"fail {left}"}, 2)
    found = stack.check(
        site={"modules": modules, "waivers": [waiver("root-missing"), waiver("root-mismatch")]}
    )
    assert (found.one("paths", "Gone/1")["status"], found["exit"]) == ("waived", 0)


def test_a_stubs_warning_hides_no_missing_library(stack, place):
    root = stack.add("App/1", stack.call("prepend_path", "LD_LIBRARY_PATH", place / "stubs"))
    cc(place / "stubs/libcuda.so.1", "int cuInit() { return 34; }", "-shared", "-fPIC")
    library = cc(place / "libgone.so", "int gone() { return 0; }", "-shared", "-fPIC")
    cc(root / "bin/app", "int gone(); int main() { return gone(); }", f"-L{place}", "-lgone")
    library.unlink()
    cpu_node = Machine(place / "cpu", [])

    found = stack.check(inside=cpu_node.enter)
    assert (found.says("programs", "App/1"), found["exit"]) == (("fail", "library-missing"), 2)
    waived = stack.check(site={"waivers": [waiver("library-missing")]}, inside=cpu_node.enter)
    assert (waived.says("programs", "App/1"), waived["exit"]) == (("warn", "stub-library"), 1)


def test_init_starts_nothing_on_a_gpu(stack, machine):
    stack.cuda()
    draft = modproof("init", "--modulepath", stack.modules, inside=machine.enter).stdout
    assert "A100" in draft and "ncu: 2024.1.1" in draft
    assert machine.log("launches") == machine.log("profiles") == []
