"""The ids and traits of modproof's own checks. Sites script against the ids, so none is ever renamed."""

from __future__ import annotations

from modproof.results.causes import Scope
from modproof.results.check_traits import About, Runs, Traits, Work
from modproof.results.depends_on import DependsOn

TRAITS: dict[str, Traits] = {}  # By id, in the order of a run.


def _declare(
    check_id: str,
    *,
    scope: Scope,
    about: About,
    runs: Runs,
    work: Work,
    can_be_skipped: bool,
    depends_on: DependsOn,
    needs: str | None = None,
    same_as: str | None = None,
) -> str:
    """Records a check's traits, and returns its id. check_traits.py explains each trait."""
    TRAITS[check_id] = Traits(scope, about, runs, work, can_be_skipped, depends_on, needs, same_as)
    return check_id


class Check:
    """The id and traits of each built-in check, under its function's name in capitals without `test_`.

    A site's check cannot have one of these ids, so a new id could force a site's check to be renamed.
    To avoid that, give each new id a hyphen, which a function's name cannot have. For example,
    `test_gpu_clocks` is `GPU_CLOCKS`, with the id `gpu-clocks`.
    """

    MODULE_SYSTEM = _declare(
        "module_system",
        scope=Scope.NODE,
        about=About.MODULE_LIST,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.STARTS_TOOLS,
        can_be_skipped=False,
        depends_on=DependsOn.NOTHING,
    )
    MODULE_TREES = _declare(
        "module_trees",
        scope=Scope.NODE,
        about=About.MODULE_LIST,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    MODULES_FOUND = _declare(
        "modules_found",
        scope=Scope.NODE,
        about=About.MODULE_LIST,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.STARTS_TOOLS,
        can_be_skipped=False,
        depends_on=DependsOn.NOTHING,
    )
    SOFTWARE_TREES = _declare(
        "software_trees",
        scope=Scope.NODE,
        about=About.SOFTWARE_TREES,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    SPIDER_CACHE = _declare(
        "spider_cache",
        scope=Scope.STACK,
        about=About.ALL_MODULES,
        runs=Runs.FULL,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    DEFAULTS = _declare(
        "defaults",
        scope=Scope.STACK,
        about=About.ALL_MODULES,
        runs=Runs.FULL,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    LOGIN = _declare(
        "login",
        scope=Scope.NODE,
        about=About.ALL_MODULES,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )

    LOAD = _declare(
        "load",
        scope=Scope.STACK,
        about=About.MODULE_BASICS,
        runs=Runs.FULL,
        work=Work.STARTS_TOOLS,
        can_be_skipped=False,
        depends_on=DependsOn.NOTHING,
    )
    REQUIRED = _declare(
        "required",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.FULL,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.SITE_FILE,
    )
    PATHS = _declare(
        "paths",
        scope=Scope.STACK,
        about=About.MODULE_BASICS,
        runs=Runs.FULL,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    PROGRAMS = _declare(
        "programs",
        scope=Scope.STACK,
        about=About.MODULE_BASICS,
        runs=Runs.FULL,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    MODULE_CONTENTS = _declare(
        "module-contents",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.FULL,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    INSTALL_FILES = _declare(
        "install-files",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    COMMANDS = _declare(
        "commands",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.FULL,
        work=Work.RUNS_SOFTWARE,
        can_be_skipped=True,
        depends_on=DependsOn.SITE_FILE,
    )
    GPU_CODE = _declare(
        "gpu-code",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.FULL,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )

    SANDBOX = _declare(
        "deep-fence",
        scope=Scope.STACK,
        about=About.THIS_RUN,
        runs=Runs.DEEP,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    SANITY_COMMANDS = _declare(
        "sanity-commands",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.RUNS_SOFTWARE,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    IMPORTS = _declare(
        "package-imports",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.RUNS_SOFTWARE,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    PLUG_INS = _declare(
        "plug-ins",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    TINY_BUILD = _declare(
        "tiny-build",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.RUNS_SOFTWARE,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    CUDA_COMPILER = _declare(
        "cuda-compiler",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    MAIN_PROGRAM = _declare(
        "main-program",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.RUNS_SOFTWARE,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    ENTRY_POINTS = _declare(
        "entry-points",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.RUNS_SOFTWARE,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    PYTHON_REQUIREMENTS = _declare(
        "python-requirements",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    CONTAINER_IMAGES = _declare(
        "container-images",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.RUNS_SOFTWARE,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    KNOWN_ANSWER = _declare(
        "known-answer",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.RUNS_SOFTWARE,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    TLS_CERTIFICATES = _declare(
        "tls-certificates",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    MPI_RANKS = _declare(
        "mpi-ranks",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.RUNS_SOFTWARE,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    MPI_JOB = _declare(
        "mpi-job",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        # Not RUNS_SOFTWARE: a pass is kept for later runs, so it does not show that the MPI runs today.
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
        needs=MPI_RANKS,
    )
    SYSTEM_TOOLS = _declare(
        "system-tools",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )

    NVCC = _declare(
        "nvcc",
        scope=Scope.STACK,
        about=About.MODULE_BASICS,
        runs=Runs.FULL,
        work=Work.RUNS_SOFTWARE,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    NCU = _declare(
        "ncu",
        scope=Scope.STACK,
        about=About.MODULE_BASICS,
        runs=Runs.FULL,
        work=Work.RUNS_SOFTWARE,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    NCU_UI = _declare(
        "ncu_ui",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.FULL,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.SITE_FILE,
    )
    NSYS = _declare(
        "nsys",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.FULL,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )

    GPUS = _declare(
        "gpus",
        scope=Scope.NODE,
        about=About.ALL_GPUS,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    DRIVER = _declare(
        "driver",
        scope=Scope.NODE,
        about=About.ALL_GPUS,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    DEVICE_FILES = _declare(
        "device_files",
        scope=Scope.NODE,
        about=About.ALL_GPUS,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    COUNTERS = _declare(
        "counters",
        scope=Scope.NODE,
        about=About.NODE,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    LOCK = _declare(
        "lock",
        scope=Scope.NODE,
        about=About.ALL_MODULES,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    CPU_SAMPLING = _declare(
        "cpu_sampling",
        scope=Scope.NODE,
        about=About.NODE,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.SITE_FILE,
    )

    GPU_RECOVERY = _declare(
        "gpu-recovery",
        scope=Scope.NODE,
        about=About.GPU,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    GPU_REMAPPING = _declare(
        "gpu-remapping",
        scope=Scope.NODE,
        about=About.GPU,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    GPU_ECC = _declare(
        "gpu-ecc",
        scope=Scope.NODE,
        about=About.GPU,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    GPU_XIDS = _declare(
        "gpu-xids",
        scope=Scope.NODE,
        about=About.GPU,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )

    KERNEL = _declare(
        "kernel",
        scope=Scope.NODE,
        about=About.TOOLKIT_ON_GPU,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.USES_GPU,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    PROFILE = _declare(
        "profile",
        scope=Scope.NODE,
        about=About.TOOLKIT_ON_GPU,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.USES_GPU,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
        needs=KERNEL,
    )
    GPU_CAN_BE_PROFILED = _declare(
        "gpu_can_be_profiled",
        scope=Scope.NODE,
        about=About.ALL_MODULES,
        runs=Runs.ALSO_NODE_ONLY,
        work=Work.USES_GPU,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
        needs=PROFILE,
    )
    DEFAULT_CUDA = _declare(
        "default_cuda",
        scope=Scope.STACK,
        about=About.ALL_MODULES,
        runs=Runs.FULL,
        work=Work.USES_GPU,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
        needs=PROFILE,
    )
    GPU_USE = _declare(
        "gpu-use",
        scope=Scope.STACK,
        about=About.MODULE,
        runs=Runs.DEEP,
        work=Work.RUNS_SOFTWARE,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
        needs=KERNEL,
    )

    BENCH_LINK = _declare(
        "bench_link",
        scope=Scope.NODE,
        about=About.NODE,
        runs=Runs.BENCH,
        work=Work.USES_GPU,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    BENCH_NVBANDWIDTH = _declare(
        "bench_nvbandwidth",
        scope=Scope.NODE,
        about=About.VARIANTS,
        runs=Runs.BENCH,
        work=Work.USES_GPU,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    BENCH_NCCL = _declare(
        "bench_nccl",
        scope=Scope.NODE,
        about=About.VARIANTS,
        runs=Runs.BENCH,
        work=Work.USES_GPU,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    BENCH_NVSHMEM = _declare(
        "bench_nvshmem",
        scope=Scope.NODE,
        about=About.VARIANTS,
        runs=Runs.BENCH,
        work=Work.USES_GPU,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    BENCH_NSYS_TRACE = _declare(
        "bench_nsys_trace",
        scope=Scope.NODE,
        about=About.NODE,
        runs=Runs.BENCH,
        work=Work.USES_GPU,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    BENCH_PROFILERS_AGREE = _declare(
        "bench_profilers_agree",
        scope=Scope.NODE,
        about=About.NODE,
        runs=Runs.BENCH,
        work=Work.USES_GPU,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )

    # The checks of `doctor`. Their rules are in modproof/doctor.
    YOUR_LIBRARIES = _declare(
        "your-libraries",
        scope=Scope.STACK,
        about=About.NODE,
        runs=Runs.DOCTOR,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.USER,
    )
    YOUR_GPU = _declare(
        "your-gpu",
        scope=Scope.STACK,
        about=About.NODE,
        runs=Runs.DOCTOR,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.USER,
    )
    YOUR_FOLDERS = _declare(
        "your-folders",
        scope=Scope.STACK,
        about=About.NODE,
        runs=Runs.DOCTOR,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.USER,
    )
    YOUR_NVCC = _declare(
        "your-nvcc",
        scope=Scope.STACK,
        about=About.NODE,
        runs=Runs.DOCTOR,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.USER,
    )
    YOUR_NCU = _declare(
        "your-ncu",
        scope=Scope.STACK,
        about=About.NODE,
        runs=Runs.DOCTOR,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.USER,
    )
    YOUR_PROFILE = _declare(
        "your-profile",
        scope=Scope.STACK,
        about=About.NODE,
        runs=Runs.DOCTOR,
        work=Work.USES_GPU,
        can_be_skipped=True,
        depends_on=DependsOn.USER,
    )
    YOUR_PROGRAM = _declare(
        "your-program",
        scope=Scope.STACK,
        about=About.NODE,
        runs=Runs.DOCTOR,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.USER,
    )

    # Results about the run itself. They have no function in checks/.
    CHECKS = _declare(
        "checks",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.STARTS_TOOLS,
        can_be_skipped=False,
        depends_on=DependsOn.NOTHING,
    )
    SCRATCH = _declare(
        "scratch",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=False,
        depends_on=DependsOn.NOTHING,
    )
    PROCESSES = _declare(
        "process-limit",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.STARTS_TOOLS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    ANSWER = _declare(
        "answer",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.STARTS_TOOLS,
        can_be_skipped=False,
        depends_on=DependsOn.NOTHING,
    )
    SCHEDULER = _declare(
        "scheduler",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.STARTS_TOOLS,
        can_be_skipped=False,
        depends_on=DependsOn.NOTHING,
    )
    STORE = _declare(
        "store",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=False,
        depends_on=DependsOn.NOTHING,
    )
    COMPLETE = _declare(
        "complete",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=False,
        depends_on=DependsOn.NOTHING,
    )

    # Results that a report adds to the nodes' own results.
    REPORTED = _declare(
        "reported",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=False,
        depends_on=DependsOn.NOTHING,
    )
    FRESH = _declare(
        "fresh",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=False,
        depends_on=DependsOn.NOTHING,
    )
    PEERS = _declare(
        "peers",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.NOTHING,
    )
    POLICY_GPUS = _declare(
        "policy_gpus",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.SITE_FILE,
        same_as=GPUS,
    )
    POLICY_DRIVER = _declare(
        "policy-driver",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.SITE_FILE,
        same_as=DRIVER,
    )
    POLICY_COUNTERS = _declare(
        "policy_counters",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.SITE_FILE,
        same_as=COUNTERS,
    )
    POLICY_CPU = _declare(
        "policy-cpu",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.SITE_FILE,
        same_as=CPU_SAMPLING,
    )
    POLICY_RULES = _declare(
        "policy-rules",
        scope=Scope.NODE,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.SITE_FILE,
        same_as=GPU_CAN_BE_PROFILED,
    )
    POLICY_REQUIRED = _declare(
        "policy_required",
        scope=Scope.STACK,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.SITE_FILE,
        same_as=REQUIRED,
    )
    POLICY_ROOT = _declare(
        "policy_root",
        scope=Scope.STACK,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.SITE_FILE,
        same_as=PATHS,
    )
    POLICY_CUDA = _declare(
        "policy_cuda",
        scope=Scope.STACK,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.SITE_FILE,
        same_as=NVCC,
    )
    POLICY_NCU = _declare(
        "policy_ncu",
        scope=Scope.STACK,
        about=About.THIS_RUN,
        runs=Runs.ADDED,
        work=Work.READS,
        can_be_skipped=True,
        depends_on=DependsOn.SITE_FILE,
        same_as=NCU,
    )


def _checks_with(*wanted: About | Runs | Work) -> tuple[str, ...]:
    """Returns the checks that have any of these traits."""
    return tuple(
        check for check, traits in TRAITS.items() if {traits.about, traits.runs, traits.work} & set(wanted)
    )


NODE_ONLY_CHECKS = _checks_with(Runs.ALSO_NODE_ONLY)
DEEP_CHECKS = _checks_with(Runs.DEEP)

LISTING_CHECKS = _checks_with(About.MODULE_LIST)
STACK_ACCESS_CHECKS = _checks_with(About.MODULE_LIST, About.SOFTWARE_TREES)
ABOUT_ALL_MODULES = _checks_with(About.MODULE_LIST, About.SOFTWARE_TREES, About.ALL_MODULES)
TOOLKIT_BASICS = _checks_with(About.MODULE_BASICS)
ABOUT_ALL_GPUS = _checks_with(About.ALL_GPUS)
GPU_CHECKS = _checks_with(About.ALL_GPUS, About.GPU)
PROBE_CHECKS = _checks_with(About.TOOLKIT_ON_GPU)
ABOUT_THE_RUN = _checks_with(About.THIS_RUN)
WITH_VARIANTS = _checks_with(About.VARIANTS)

START_NO_PROGRAM = _checks_with(Work.READS)
RUNNING_CHECKS = _checks_with(Work.RUNS_SOFTWARE)
NEED_AN_IDLE_GPU = _checks_with(Work.USES_GPU)

# Maps each result that a report adds, such as `policy_gpus`, to the check that tests the same in a run.
SAME_CHECK_IN_A_RUN = {check: traits.same_as for check, traits in TRAITS.items() if traits.same_as}


def traits_of(check_id: str) -> Traits | None:
    """Returns the traits of one of our checks, or None for a site's check."""
    if check_id in TRAITS:
        return TRAITS[check_id]
    name = check_id.partition("[")[0]
    return TRAITS[name] if name in WITH_VARIANTS else None


def is_site_check(check_id: str) -> bool:
    """Returns whether the id belongs to a site's check, and not to a built-in one."""
    return traits_of(check_id) is None


def names_check(name: str, check_id: str) -> bool:
    """Returns whether `name` refers to this check, by its id or by its function's name.

    A name without parameters matches all of them, so `bench_nccl` matches `bench_nccl[all_reduce]`.
    """
    meant = (check_id, check_id.partition("[")[0], SAME_CHECK_IN_A_RUN.get(check_id))
    return name in meant or name.removeprefix("test_") in meant
