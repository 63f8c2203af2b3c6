"""The evidence keys that modproof reads back from a result. A check may add others for people."""


class Evidence:
    """The evidence keys, grouped by the checks that write them."""

    # Any result.
    OTHER_PROBLEMS = "other_problems"
    WAIVER = "waiver"
    BEYOND_WAIVER = "beyond_waiver"  # Modules that the fault blocks, and that its waiver does not list.
    # The check's own message, for a fault whose message now also says that it has outgrown its waiver.
    MESSAGE_BEFORE_WAIVER = "message_before_waiver"
    CARRIED_FROM = "carried_from"  # When it was measured, for a result that comes from another run.
    MAY_BE_SHARED = "may_be_shared"  # All nodes may have this fault, through something that they share.
    SITE_FILE_ALONE = "site_file_alone"  # Only the site file says that this is a fault.
    NOT_RULED_OUT = "not_ruled_out"  # A possible failure that the check could neither confirm nor exclude.

    # load
    REUSED = "reused"
    NOT_REUSED = "not_reused"
    TREE = "tree"
    LOADS = "loads"
    VARIANTS = "variants"
    FAILS_UNDER = "fails_under"
    DESCRIPTION = "description"
    HIDDEN = "hidden"
    DEFAULT = "default"
    DEPENDENCIES = "dependencies"  # Maps the name of each module that it loads to that module's parents.
    LINKED = "linked"  # The same mapping, for the modules whose files it uses.
    UNPINNED = "unpinned"

    # defaults
    RESOLVED = "resolved"

    # paths, programs
    COUNTED = "counted"
    PROGRAMS = "programs"  # Maps the path of each broken program to what is wrong with it.
    LIBRARIES = "libraries"  # The same mapping, for libraries.

    # programs
    SYSTEM_LIBRARIES = "system_libraries"

    # programs, package-imports, plug-ins
    NOTES = "notes"  # Problems that are no fault, as in what was installed as a dependency. By path or name.

    # module-contents, install-files
    LOSSES = "losses"  # What happened to each file or setting.
    NOTICED = "noticed"  # For each cause, when its losses were first found.

    # programs, nvcc, ncu, nsys, kernel, profile, commands and the checks of --deep
    RAN = "ran"

    # module_system
    PLAIN_LOADS_BECAUSE = "plain_loads_because"

    # modules_found
    IGNORED_FILES = "passed_over"  # Under --dependents: given files that no module is or needs.

    # module_trees
    MODULEPATH = "modulepath"
    UNREACHED = "unreached"

    # module_trees, software_trees
    LOST_MOUNTS = "lost_mounts"

    # gpus
    EXPECTED = "expected"
    UNTESTED = "untested"
    LOST = "lost"  # The PCI addresses of the GPUs that the driver does not show.
    MISSING_GPUS = "missing_gpus"  # How many are not on the bus, or not shown by the driver.
    ECC_ERRORS = "uncorrected_errors"
    SLURM_NOT_ASKED = "slurm_not_asked"

    # paths
    ROOT = "root"
    REAL_ROOT = "real_root"
    NOTHING_TO_LOOK_AT = "nothing_to_look_at"

    # The checks of --deep.
    SANDBOX = "fence"
    PASSED = "passed"
    FAILED = "failed"
    NOT_JUDGED = "not_judged"
    NOT_REPLAYED = "not_replayed"
    REPEAT = "repeat"
    NOT_ITS_OWN = "not_its_own_software"  # What passed does not show that the module's own software ran.

    # mpi-job
    LAUNCH = "launch"  # The commands that started the MPI, without the options for the job's size.
    JOB_NODES = "job_nodes"

    # gpu-code
    COMPONENTS = "components"
    RUNS = "runs"
    COMPAT_DRIVER = "compat_driver"

    # kernel
    PTX_NEEDS_DRIVER = "ptx_needs_driver"

    # The checks of `doctor`.
    SEEN = "seen"
    WHO_ACTS = "who_acts"
    WORKS_ON = "works_on"

    # counters
    OPEN = "open"
    OPEN_IN_DRIVER = "open_in_driver"
    OPEN_AFTER_REBOOT = "open_after_reboot"
    SET_BY = "set_by"

    # cpu_sampling
    CPU_SAMPLING = "cpu_sampling"
    CPU_COUNTERS = "cpu_counters"
    PARANOID = "perf_event_paranoid"
    EVENTS_ON_OFFER = "events_on_offer"

    # profile
    NCU = "ncu"
    UNSUPPORTED = "unsupported"
    OBJECTION = "objection"

    # Benchmarks.
    FIGURES = "figures"
    COMPARED_WITH = "held_against"  # The sources of the limits that the figures were compared with.
    MISSED_LIMITS = "missed_limits"
    GAP_PERCENT = "gap_percent"

    # A site's check whose assertion failed.
    FAILED_COMMAND = "failed_command"


class GpuSource:
    """The keys under `Evidence.EXPECTED`: who says how many GPUs a node should have."""

    SITE_FILE = "site_file"
    GRES = "gres"
    STORE = "store"


class WhoActs:
    """The values of `Evidence.WHO_ACTS`: who can fix a problem that `doctor` found."""

    USER = "you"
    ADMINS = "the admins"
