"""Real Open MPI and MPICH start two ranks on one node, and across two nodes of a real Slurm job."""

import json
import shutil

import pytest
from lab import component, put
from lab.clusters import Cluster
from lab.command import MODPROOF, Node, check, modproof

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
IN_THE_JOB = ("ra8-3", "ra8-4")
ONLY_SHARED_MEMORY = 'setenv("OMPI_MCA_pml", "ob1") setenv("OMPI_MCA_btl", "self,sm")'
# UCX finds no way between two test nodes, which share one network namespace.
OVER_TCP = 'setenv("MPIR_CVAR_CH4_NETMOD", "ofi") setenv("FI_PROVIDER", "tcp")'


def add_mpi(stack, name, compiler_from, launcher_from, *lines):
    """Each of the two is a real component. The module has none of their other software."""
    root = stack.top / "software" / name
    (root / "bin").mkdir(parents=True)
    (root / "bin/mpicc").symlink_to(component(compiler_from) / "bin/mpicc")
    for program in ("mpirun", "prterun", "prted", "hydra_pmi_proxy") if launcher_from else ():
        if (real := component(launcher_from) / "bin" / program).exists():
            (root / "bin" / program).symlink_to(real)
    settings = {"OMPI_CC": "gcc", "MPICH_CC": "gcc", "LD_RUN_PATH": component(compiler_from) / "lib"}
    stack.add(name, *(stack.call("setenv", *each) for each in settings.items()), *lines, root=root)
    return root


def test_two_ranks_find_each_other_unless_the_launcher_is_another_mpis(stack):
    add_mpi(stack, "OpenMPI/5", "science", "science")
    add_mpi(stack, "MPICH/4", "software", "software")
    add_mpi(stack, "Mixed/1", "science", "software")
    add_mpi(stack, "ForSrun/1", "software", None)
    add_mpi(stack, "ForAFabric/1", "science", "science", 'setenv("OMPI_MCA_pml", "absent")')
    found = stack.check("--deep")
    assert found.faults == {"Mixed/1": "fail pmi-mismatch", "ForAFabric/1": "warn mpi-cannot-start"}
    assert "printed 'rank 0 of 1, sum 1'" in found.one("mpi-ranks", "Mixed/1")["message"]
    for name in ("OpenMPI/5", "MPICH/4", "ForSrun/1"):
        assert found.says("mpi-ranks", name) == ("pass", None)


def test_an_mpi_that_insists_on_the_fabric_is_tried_without_where_the_node_has_one(stack, machine):
    put(machine.top / "dev/infiniband/uverbs0")
    machine.on_entry("mkdir /dev/shm")
    add_mpi(stack, "OpenMPI/5", "science", "science", 'setenv("OMPI_MCA_pml", "absent")')
    ranks = stack.check("--deep", inside=machine.enter).one("mpi-ranks")
    assert ranks["status"] == "pass"
    assert "OMPI_MCA_pml=ob1" in ranks["evidence"]["ran"][0]


def test_the_nodes_own_name_need_not_lead_to_the_loopback(stack, machine):
    put(machine.top / "etc/hosts", "127.0.0.1 localhost\n192.0.2.7 node7\n")
    machine.on_entry("hostname node7; mkdir /dev/shm")
    add_mpi(stack, "OpenMPI/5", "science", "science")
    add_mpi(stack, "MPICH/4", "software", "software")
    found = stack.check("--deep", inside=machine.enter)
    assert [each["status"] for each in found.where(check="mpi-ranks")] == ["pass", "pass"]


@pytest.fixture(scope="module")
def cluster(shared_place):
    cluster = Cluster(shared_place)
    for name in IN_THE_JOB:  # The other nodes have no PMIx.
        libraries = cluster.machines[name].top / "lib"
        shutil.copytree(component("pmix") / "usr/lib/x86_64-linux-gnu", libraries, True, dirs_exist_ok=True)
        (libraries / "pmix2/lib/libpmix.so").symlink_to("libpmix.so.2")
    for machine in cluster.machines.values():
        machine.on_entry("mkdir /dev/shm; mount -t tmpfs shm /dev/shm")
        # mpirun's helpers call back by the name of its node.
        machine.on_entry(f"echo 127.0.0.1 {' '.join(IN_THE_JOB)} | cat /etc/hosts - >$M/hosts")
        machine.on_entry("mount --bind $M/hosts /etc/hosts")
    add_mpi(cluster.stack, "OpenMPI/5", "science", "science")
    add_mpi(cluster.stack, "MPICH/4", "software", "software", OVER_TCP)
    add_mpi(cluster.stack, "NoFabric/1", "science", "science", ONLY_SHARED_MEMORY)
    try:
        cluster.start()
        # An MPI does not use the loopback between nodes. This interface leads nowhere either.
        cluster.run("ip", "link", "add", "name", "lab0", "up", "type", "veth", "peer", "name", "lab1")
        cluster.run("ip", "link", "set", "lab1", "up")
        cluster.run("ip", "addr", "add", "192.0.2.1/24", "dev", "lab0")
        yield cluster
    finally:
        cluster.stop()


def check_words(cluster, *more):
    return [MODPROOF, "check", "--site", cluster.site(), "--deep", "--format", "json", *more]


def check_in_a_job(cluster, *more, user=AS_NOBODY, nodes=IN_THE_JOB):
    job = ["salloc", "--quiet", f"--nodes={len(nodes)}", "--mem=100", f"--nodelist={','.join(nodes)}"]
    script = ["sh", "-c", '"$@"; :', "-", *check_words(cluster, *more)]
    (node,) = json.loads(cluster.run(*user, *job, *script, where=IN_THE_JOB[0]))["nodes"]
    return Node(node)


@pytest.fixture
def store(place):
    (place / "store").mkdir()
    shutil.chown(place / "store", "nobody")
    return place / "store"


def test_each_mpi_runs_across_the_job_and_the_catalogue_keeps_its_launch_line(cluster, store):
    found = check_in_a_job(cluster, "--store", store, "OpenMPI/5", "MPICH/4")
    assert found.faults == {}, found.where(check="mpi-job")
    lines = {each["module"]: each["evidence"].get("launch") for each in found.where(check="mpi-job")}
    assert lines == {"OpenMPI/5": ["srun --mpi=pmix", "mpirun"], "MPICH/4": ["srun --mpi=pmi2", "mpirun"]}
    assert "of 1" in found.one("mpi-job", "MPICH/4")["evidence"]["notes"]["srun"]
    assert cluster.run("scontrol", "show", "config").count("NEXT_JOB_ID             = 2") == 1
    for name in IN_THE_JOB:
        assert "modproof-mpi" not in cluster.run("ls", "/tmp", where=name)

    later = [MODPROOF, "check", "--site", cluster.site(), "--store", store, "--exclude", "CUDA/*"]
    cluster.run(*AS_NOBODY, "sh", "-c", '"$@"; :', "-", *later, where=IN_THE_JOB[0])
    page = modproof("docs", "--store", store, "--sections", "catalogue", inside=AS_NOBODY).stdout
    assert "`srun --mpi=pmix` or `mpirun`" in page


def test_an_mpi_that_fails_between_nodes_stays_broken_after_a_job_of_one_node(cluster, store):
    found = check_in_a_job(cluster, "--store", store, "NoFabric/1")
    assert found.faults == {"NoFabric/1": "fail mpi-cannot-start"}
    assert check_in_a_job(cluster, "--store", store, "NoFabric/1", nodes=IN_THE_JOB[:1]).faults == {}
    standing = check("--store", store, command="report", inside=AS_NOBODY)
    assert standing.says("mpi-job") == ("fail", "mpi-cannot-start")


def test_no_software_runs_as_root_in_roots_job(cluster):
    result = check_in_a_job(cluster, "MPICH/4", user=()).one("mpi-job")
    assert (result["status"], result["message"]) == (
        "n/a",
        "this job is root's; submit it as an ordinary user",
    )


def test_an_srun_without_the_mpis_pmi_warns_and_no_job_is_submitted(cluster):
    jobs_before = cluster.run("scontrol", "show", "config").partition("NEXT_JOB_ID")[2].split()[1]
    script = ["sh", "-c", '"$@"; :', "-", *check_words(cluster, "OpenMPI/5", "MPICH/4")]
    found = Node(json.loads(cluster.run(*script, where="ra4-2"))["nodes"][0])
    assert found.faults == {"OpenMPI/5": "warn pmi-mismatch"}
    assert found.says("mpi-job", "MPICH/4") == ("n/a", "not-run")
    assert cluster.run("scontrol", "show", "config").partition("NEXT_JOB_ID")[2].split()[1] == jobs_before


def test_a_step_that_holds_the_only_cpu_of_a_job_can_still_start_two_ranks(cluster):
    step = [
        "srun",
        "--quiet",
        "--ntasks=1",
        "--mem=100",
        f"--nodelist={IN_THE_JOB[0]}",
        "sh",
        "-c",
        '"$@"; :',
        "-",
    ]
    report = cluster.run(
        *AS_NOBODY, *step, *check_words(cluster, "OpenMPI/5", "MPICH/4"), where=IN_THE_JOB[1]
    )
    found = Node(json.loads(report)["nodes"][0])
    assert [len(each["evidence"]["launch"]) for each in found.where(check="mpi-job")] == [2, 2]
