import pytest
from lab.facts import UNKNOWN, judge, module, stack

from checks import test_software as checks
from modproof.observe.installs.install import Install
from modproof.observe.installs.software.libraries import Libraries
from modproof.observe.installs.software.programs import FileProblem, Importance
from modproof.observe.running.failures import Failure
from modproof.observe.running.system_tools import BrokenTool
from modproof.observe.running.trial import Outcome, Trial
from modproof.results.causes import Scope
from modproof.survey.deep.deep_facts import DeepFacts, PlugIns, SystemTools, TrialResults
from modproof.system.sandbox.sandbox import Sandbox

FAILED = Failure("exited 1: no")
ILLEGAL = Failure("was killed by SIGILL", "cpu-unsupported")


def outcome(failure=None, name="app", bearing=Importance.ESSENTIAL, **more):
    return Outcome(Trial("check", name, "app -h", bearing=bearing), failure, **more)


def tried(check, *outcomes, subject=None, **more):
    facts = TrialResults(subject or module(), outcomes, **more)
    subjects = dict.fromkeys(("replayed", "imported", "built", "compiled", "started"), facts)
    return judge(check, **subjects, stack=stack(facts.module), deep=DeepFacts())


def test_the_sandbox_is_named_even_if_there_is_none():
    found = judge(checks.test_sandbox, sandbox=Sandbox("/tmp", landlock=3))
    assert found.evidence == {"fence": "writes blocked by Landlock; network not blocked; signals not blocked"}
    assert judge(checks.test_sandbox, sandbox=UNKNOWN).says == "error timeout"


@pytest.mark.parametrize(
    ("outcomes", "says"),
    [
        ([outcome(), outcome(not_judged="it needs the network")], "pass"),
        ([outcome(not_judged="it needs the network")], "n/a not-run"),
        ([], "n/a not-run"),
        ([outcome(), outcome(timed_out=True)], "error timeout"),
        ([outcome(FAILED), outcome(ILLEGAL)], "fail sanity-command-failed, fail cpu-unsupported"),
    ],
)
def test_only_a_command_that_ran_can_pass(outcomes, says):
    found = tried(checks.test_sanity_commands, *outcomes)
    assert found.says == says
    assert all(problem.scope is Scope.STACK for problem in found.problems if "n/a" not in says)


def test_a_lost_worker_is_no_pass():
    assert tried(checks.test_sanity_commands, outcome(), unknown=UNKNOWN).says == "error timeout"


@pytest.mark.parametrize(
    ("bearing", "passed", "status"),
    [(Importance.ESSENTIAL, 9, "fail"), (Importance.UNDECIDED, 1, "warn"), (Importance.UNDECIDED, 0, "fail")],
)
def test_an_import_fails_the_module_if_it_is_its_own_or_nothing_else_loads(bearing, passed, status):
    found = tried(checks.test_imports, outcome(FAILED, bearing=bearing), *[outcome()] * passed)
    assert found.says == f"{status} import-failed"
    assert found.message.endswith("repeat: module load App/1 && app -h")


def test_a_package_that_was_installed_as_a_dependency_is_a_note():
    found = tried(
        checks.test_imports, outcome(FAILED, "import extra", bearing=Importance.INCIDENTAL), outcome()
    )
    assert (found.says, list(found.evidence["notes"])) == ("pass", ["import extra"])


@pytest.mark.parametrize(
    ("ending", "says"),
    [
        (outcome(FAILED, "gcc", was_built=True), "fail build-failed"),
        (outcome(FAILED, "mpicc"), "fail build-failed"),
        (outcome(FAILED, "mpifort", bearing=Importance.UNDECIDED), "warn build-failed"),
        (outcome(ILLEGAL, "mpicc", was_built=True), "fail cpu-unsupported"),
        (
            outcome(
                Failure("exited 1: not compiled with Fortran", quote="not compiled with Fortran"), "mpifort"
            ),
            "n/a not-run",
        ),
    ],
)
def test_only_a_compiler_that_users_need_fails_the_module(ending, says):
    assert tried(checks.test_tiny_build, ending).says == says


def test_a_bad_pair_of_compilers_fails_a_toolchain_and_warns_for_an_application():
    toolchain = module("gcccuda/1", install=Install())
    assert tried(checks.test_cuda_compiler, outcome(FAILED), subject=toolchain).says == "fail build-failed"
    assert tried(checks.test_cuda_compiler, outcome(FAILED)).says == "warn build-failed"
    assert (
        tried(checks.test_cuda_compiler, outcome(FAILED), shared_with=toolchain).says == "n/a not-applicable"
    )


def test_a_main_program_need_only_start():
    assert tried(checks.test_main_program, outcome(FAILED)).says == "n/a not-applicable"
    assert tried(checks.test_main_program, outcome(ILLEGAL)).says == "fail cpu-unsupported"


@pytest.mark.parametrize(
    ("bearing", "says"), list(zip(Importance, ["fail library-missing", "warn library-missing", "pass"]))
)
def test_a_plug_in_that_cannot_load(bearing, says):
    libraries = Libraries(
        3, (FileProblem("library-missing", "needs libpq.so", "/plugins/libsql.so", bearing=bearing),)
    )
    found = judge(checks.test_plug_ins, plug_ins=PlugIns(module(), libraries))
    assert (found.says, list(found.evidence["failed"])) == (says, ["/plugins/libsql.so"])


def test_a_library_is_reported_for_the_module_that_holds_it():
    broken = tuple(
        BrokenTool(command, "exited 1", "/apps/SSL/1/lib/libssl.so") for command in ("ssh -V", "curl -V")
    )
    both = [SystemTools(module("App/1"), broken), SystemTools(module("SSL/1"), broken)]
    deep = DeepFacts(system_tools=both)
    found = [judge(checks.test_system_tools, system_tools=tools, deep=deep).says for tools in both]
    assert found == ["n/a not-applicable", "warn system-tool-broken"]
