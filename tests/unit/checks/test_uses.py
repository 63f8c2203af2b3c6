import pytest
from lab.facts import judge, module, stack

from checks import test_uses as checks
from modproof.observe.installs.software.programs import Importance
from modproof.observe.running.failures import Failure
from modproof.observe.running.trial import Outcome, Trial
from modproof.schedulers.job_steps import current_job, parse_plug_ins
from modproof.survey.deep.deep_facts import DeepFacts, MpiUnderSlurm, TrialResults

FAILED = Failure("exited 1: no", never_started=True)
REFUSED = Failure("exited 1: no fabric")
ALONE = Failure("printed 'rank 0 of 1, sum 1'", is_a_wrong_answer=True)
SUBJECTS = (
    "used",
    "used_on_a_gpu",
    "tls_clients",
    "containers",
    "entry_points",
    "requirements",
    "ranks",
    "launched",
)
APP = module()


def outcome(failure=None, name="app", bearing=Importance.ESSENTIAL, is_own=True, **more):
    return Outcome(
        Trial("check", name, "app", bearing=bearing, is_own=is_own, needs_loopback=True), failure, **more
    )


def tried(check, *outcomes, in_a_job=(), mpi=None):
    deep = DeepFacts(tried={"mpi-job": {APP: TrialResults(APP, in_a_job)}}, mpis={APP: mpi} if mpi else {})
    return judge(check, **dict.fromkeys(SUBJECTS, TrialResults(APP, outcomes)), stack=stack(APP), deep=deep)


@pytest.mark.parametrize(
    ("check", "says"),
    [
        (checks.test_known_answer, "fail use-failed"),
        (checks.test_gpu_use, "fail use-failed"),
        (checks.test_tls_certificates, "warn certificates-missing"),
        (checks.test_container_images, "fail program-failed"),
        (checks.test_entry_points, "fail import-failed"),
        (checks.test_python_requirements, "warn requirement-unmet"),
        (checks.test_mpi_ranks, "fail build-failed"),
        (checks.test_mpi_job, "fail mpi-cannot-start"),
    ],
)
def test_a_failure_has_its_cause_and_what_did_not_run_is_no_pass(check, says):
    assert tried(check, outcome(FAILED)).says == says
    assert tried(check, outcome(not_judged="it needs the network")).says == "n/a not-run"
    assert tried(check, outcome()).says == "pass"


def test_a_framework_that_was_installed_as_a_dependency_only_warns():
    assert tried(checks.test_gpu_use, outcome(FAILED, bearing=Importance.UNDECIDED)).says == "warn use-failed"


def test_a_pass_says_if_it_was_not_of_the_modules_own_software():
    assert tried(checks.test_known_answer, outcome(is_own=False)).evidence["not_its_own_software"]
    assert (
        "not_its_own_software"
        not in tried(checks.test_known_answer, outcome(is_own=False), outcome()).evidence
    )


@pytest.mark.parametrize(
    ("ending", "in_a_job", "says"),
    [
        (outcome(ALONE, was_built=True), (), "fail pmi-mismatch"),
        (outcome(ALONE, was_built=True), (outcome(name="srun"),), "warn pmi-mismatch"),
        (outcome(REFUSED, was_built=True), (), "warn mpi-cannot-start"),
        (outcome(was_built=True, timed_out=True), (), "warn mpi-cannot-start"),
        (
            outcome(Failure("was killed by SIGILL", "cpu-unsupported"), was_built=True),
            (),
            "fail cpu-unsupported",
        ),
    ],
)
def test_two_ranks_fail_only_where_neither_the_fabric_nor_another_launcher_can_help(ending, in_a_job, says):
    assert tried(checks.test_mpi_ranks, ending, in_a_job=in_a_job).says == says


@pytest.mark.parametrize(
    ("needed", "offered", "in_a_job", "says"),
    [
        (("pmix",), ("none", "pmi2"), (), "warn pmi-mismatch"),
        (("pmix",), ("none", "pmi2"), (outcome(name="srun"),), "pass"),
        (("pmix", "pmi2"), ("none", "pmi2"), (), "pass"),
        ((), ("none",), (), "pass"),
    ],
)
def test_srun_must_offer_a_pmi_that_the_mpi_can_use(needed, offered, in_a_job, says):
    mpi = MpiUnderSlurm(needed, offered)
    assert tried(checks.test_mpi_ranks, outcome(), in_a_job=in_a_job, mpi=mpi).says == says


def test_one_launcher_that_works_is_enough():
    launches = (outcome(ALONE, "srun"), outcome(name="mpirun"))
    found = tried(checks.test_mpi_job, *launches, in_a_job=launches)
    assert (found.says, found.evidence["launch"], list(found.evidence["notes"])) == (
        "pass",
        ["mpirun"],
        ["srun"],
    )


@pytest.mark.parametrize(
    "listing",
    [
        "MPI plugin types are...\n\tnone\n\tpmix\nspecific pmix plugin versions available: pmix_v4\n",
        "srun: MPI types are...\nsrun: none\nsrun: pmix_v3\nsrun: pmix\n",
    ],
)
def test_sruns_plug_ins_in_new_and_old_words(listing):
    assert parse_plug_ins(listing) == ("none", "pmix")


def test_only_the_shell_of_a_job_counts_as_inside_the_job():
    in_a_job = {"SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "2"}
    assert current_job({**in_a_job, "SLURM_CPU_BIND": "mask"}).variables == in_a_job
    assert current_job({**in_a_job, "SLURM_SCRIPT_CONTEXT": "prolog_slurmd"}) is None
    assert current_job({"SLURM_JOB_ID": "7"}) is None
