"""Loads start from a real login, and must also work in a job script and in the site's other shells."""

import pytest
from lab import put
from lab.command import check
from lab.machines import Machine
from lab.stacks import Stack

LOGIN = """
activate() { test -d "$1" || { echo "no environment $1" >&2; return 1; }; export PATH=$1/bin:$PATH; }
ENVIRONMENTS=@TOP@
if [ -n "$PS1" ]; then export AT_THE_PROMPT=1; at_the_prompt() { :; }; fi
"""
WARNS = "warn load-warns"


@pytest.fixture
def node(place):
    return Machine(place / "machine", gpus=[])


def runs(stack, code):
    return f"puts stdout {{{code};}}" if stack.tcl else f'execute{{cmd=[[{code} ]], modeA={{"load"}}}}'


def reads(stack, variable):
    return f"setenv COPY $env({variable})" if stack.tcl else f'setenv("COPY", os.getenv("{variable}") .. "")'


@pytest.mark.parametrize("system", ["lmod-8.6", "modules-5"])
def test_a_load_has_all_that_a_login_has(place, node, system):
    stack = Stack(place / "apps", system)
    put(place / "env/bin/tool", "#!/bin/sh\n", 0o755)
    put(node.top / "etc/environment", 'FROM_PAM="yes"\n')
    node.logs_in_with(stack, LOGIN.replace("@TOP@", str(place)))
    for variable in ("PWD", "SHELL", "TERM", "LANG", "FROM_PAM", "AT_THE_PROMPT"):
        stack.file(f"{variable}/1", reads(stack, variable))
    greets = put(place / "greets.sh", "echo ready; echo really >&2; unalias none 2>/dev/null || :")
    tests = put(place / "tests.sh", "echo hello >&2\ngrep -q absent /dev/null\nA=$({ echo a; } 2>&1)")
    inside = put(place / "inside.sh", "enter() { ls /gone; export A=1; }\nenter")
    scripts = {
        "activates/1": ("activate $ENVIRONMENTS/env", None),
        "greets/1": (f"source {greets}", None),
        "parent/1": (f"of_the_parent() {{ :; }}; module use {place}/below", None),
        "gone/1": ("activate $ENVIRONMENTS/gone; export A=1", WARNS),
        "hook/1": ('eval "$(/gone/conda shell.bash hook)"', WARNS),
        "list/1": ("source /gone/vars.sh && export A=1; export B=1", WARNS),
        "inside/1": (f"source {inside}", WARNS),
        "strict/1": ("set -e", WARNS),
        "ends/1": ("exit 0", "fail not-loaded"),
        "unbound/1": ('export OLD_PROMPT="$PS1"', WARNS),
        "interactive/1": ("at_the_prompt; export A=1", WARNS),
        # Lmod's function keeps `set -e` from acting on the code.
        "silent/1": (f"source {tests}", WARNS if stack.tcl else None),
    }
    for name, (code, _) in scripts.items():
        stack.file(name, runs(stack, code))
    stack.file("child/1", runs(stack, "of_the_parent"), under=place / "below")
    stack.file("talks/1", stack.call("load", "greets/1"))  # Environment Modules sends that to its pager.
    expected = {name: fault for name, (_, fault) in scripts.items() if fault}
    for fast in ((), ("--store", place / "store"))[: 1 if stack.tcl else 2]:
        found = check(*fast, inside=node.enter)
        assert found.faults == expected
        assert found.says("load", "child/1") == found.says("login") == ("pass", None)
        assert found.says("paths", "activates/1") == ("pass", None)
        assert found.one("load", "gone/1")["message"].endswith(f"no environment {place}/gone")
        assert found.one("load", "ends/1")["message"] == "its shell code ends the user's shell"
        if stack.tcl:
            assert "`grep -q absent /dev/null` ends with status 1" in found.one("load", "silent/1")["message"]
        assert found.one("load", "unbound/1")["message"].endswith("`set -eu`: PS1: unbound variable")


def test_a_module_function_that_stops_job_scripts_is_one_warning(stack, node):
    stack.file("app/1", runs(stack, "true"))
    node.logs_in_with(stack, 'module() { : $UNSET; eval "$($LMOD_CMD bash "$@")"; }')
    found = check(inside=node.enter)
    assert found.faults == {None: "warn login-broken"}
    assert found.one("login")["message"].endswith("UNSET: unbound variable")


@pytest.mark.parametrize("system", ["lmod-newest", "modules-5"])
def test_a_module_whose_output_depends_on_the_shell_is_tried_in_each(place, node, system):
    stack = Stack(place / "apps", system, tcl=True)
    put(place / "sw/bin/tool", "#!/bin/sh\n", 0o755)
    put(node.top / "etc/csh/login.d/site", f"alias activate 'setenv PATH {place}/sw/bin:$PATH'\n")
    for_sh = runs(stack, f"export PATH={place}/sw/bin:$PATH")
    by_its_own_path = put(place / "sw/vars.sh", "export PATH=${BASH_SOURCE%/*}/bin:$PATH")
    stack.file("sh/1", for_sh)
    stack.file("bash/1", runs(stack, f"source {by_its_own_path}"))
    stack.file(
        "each/1", f'if {{[module-info shelltype] eq "csh"}} {{{runs(stack, "activate")}}} else {{{for_sh}}}'
    )
    stack.file("refuses/1", 'if {[module-info shelltype] eq "csh"} {error {no csh}}')
    stack.file("alias/1", "set-alias ll {ls -l}", "setenv QUOTES {it's $5}")
    stack.file("own/1", "set-alias ll ls", f"prepend-path PYTHONPATH {place}/sw:/run/[pid]")
    stack.file("above/1", "module load sh/1", "set-alias ll ls")
    found = stack.check("--skip", "login", site={"login_shells": ["bash", "tcsh", "zsh"]}, inside=node.enter)
    assert found.faults == dict.fromkeys(["sh/1", "bash/1", "refuses/1"], "fail shell-unsupported")
    assert found.one("load", "sh/1")["message"].startswith(f"in tcsh, PATH lacks {place}/sw/bin")
    assert "in zsh, PATH lacks" in str(found.one("load", "bash/1")["evidence"]["other_problems"])
    assert found.one("load", "above/1")["blocked_by"]["module"] == "sh/1"


def test_a_stack_that_the_caller_has_set_up_keeps_its_variables_and_no_others(place):
    stack = Stack(place / "stack/apps")
    put(place / "stack/bin/has-gpu", "#!/bin/sh\necho no\n", 0o755)
    hook = """require("Hook").register("load", function(t)
        local is_on = os.getenv("STACK_PREFIX") and os.getenv("WANTS_GATE")
        if is_on and t.modFullName == "gpu/1" and capture("has-gpu") == "no\\n" then LmodError("no") end
    end)"""
    put(place / "stack/hooks/SitePackage.lua", hook)
    stack.add("gpu/1")
    for variable in ("STACK_VERSION", "STACK_TOKEN", "ADMINS_OWN"):
        stack.file(f"{variable}/1", reads(stack, variable))
    env = {
        "MODULEPATH": str(stack.modules),
        "LMOD_PACKAGE_PATH": f"{place}/stack/hooks",
        "PATH": f"{place}/stack/bin:/usr/bin:/bin",
        "STACK_PREFIX": f"{place}/stack",
        **dict.fromkeys(["STACK_VERSION", "STACK_TOKEN", "WANTS_GATE", "ADMINS_OWN"], "1"),
    }
    assert set(check(env=env).faults) == {"gpu/1", "STACK_TOKEN/1", "ADMINS_OWN/1"}
