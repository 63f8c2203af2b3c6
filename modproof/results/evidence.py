"""The evidence keys that modproof reads back from a result. A check may add others for people."""


class Evidence:
    """Each key, beside the checks that write it."""

    # Any result.
    OTHER_PROBLEMS = "other_problems"
    WAIVER = "waiver"
    CARRIED_FROM = "carried_from"

    # load
    REUSED = "reused"
    TREE = "tree"

    # module_trees
    MODULEPATH = "modulepath"

    # gpus
    UNTESTED = "untested"

    # paths
    ROOT = "root"
    REAL_ROOT = "real_root"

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
    HELD_AGAINST = "held_against"
    MISSED_LIMITS = "missed_limits"
    GAP_PERCENT = "gap_percent"

    # A site's check whose assertion failed.
    FAILED_COMMAND = "failed_command"
