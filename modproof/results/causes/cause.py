"""The code of each cause. Sites script against the codes: add freely, rename nothing."""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING

# A cause is a string, so JSON and templates show its code. This is hidden from mypy,
# because it would otherwise accept a typing error such as `result.cause == "gpu-bussy"`.
if TYPE_CHECKING:

    class _Text:
        def __lt__(self, other: _Text) -> bool: ...

else:
    _Text = str


class Cause(_Text, Enum):
    """Why a result is not a pass. Each cause is described in the file of its topic, in this folder."""

    # Modules
    MODULE_SYSTEM_MISSING = "module-system-missing"
    NO_MODULES = "no-modules"
    TREE_MISSING = "tree-missing"
    MODULE_MISSING = "module-missing"
    MODULEFILE_UNREADABLE = "modulefile-unreadable"
    MODULEFILE_INVALID = "modulefile-invalid"
    MODULEFILE_SYNTAX = "modulefile-syntax"
    MODULEFILE_ERROR = "modulefile-error"
    MODULEFILE_PRINTS = "modulefile-prints"
    MODULEFILE_PROMPTS = "modulefile-prompts"
    MODULEFILE_HANGS = "modulefile-hangs"
    LOAD_WARNS = "load-warns"
    SHELL_UNSUPPORTED = "shell-unsupported"
    NOT_LOADED = "not-loaded"
    DEPENDENCY_MISSING = "dependency-missing"
    DEPENDENCY_BROKEN = "dependency-broken"
    MODULE_CONFLICT = "module-conflict"
    VERSION_SWAP = "version-swap"
    DECLARED_REFUSAL = "declared-refusal"
    GROUP_RESTRICTED = "group-restricted"
    ROOT_MISSING = "root-missing"
    ROOT_MISMATCH = "root-mismatch"
    PATH_MISSING = "path-missing"
    PERMISSION_DENIED = "permission-denied"
    LINK_DANGLING = "link-dangling"
    NOT_EXECUTABLE = "not-executable"
    PROGRAM_SHADOWED = "program-shadowed"
    INTERPRETER_MISSING = "interpreter-missing"
    LIBRARY_MISSING = "library-missing"
    SYMBOL_VERSION_MISSING = "symbol-version-missing"
    SYMBOL_MISSING = "symbol-missing"
    SHEBANG_TOO_LONG = "shebang-too-long"
    WRAPPED_PROGRAM_MISSING = "wrapped-program-missing"
    PROGRAM_CORRUPT = "program-corrupt"
    CPU_UNSUPPORTED = "cpu-unsupported"
    STUB_LIBRARY = "stub-library"
    NO_GPU_CODE = "no-gpu-code"
    SANITY_PATH_MISSING = "sanity-path-missing"
    FILE_LOST = "file-lost"
    INSTALL_MOVED = "install-moved"
    SETTING_LOST = "setting-lost"
    OFF_SEARCH_PATH = "off-search-path"
    NOT_COMPARED = "not-compared"
    COMMAND_FAILED = "command-failed"
    CACHE_STALE = "cache-stale"
    DEFAULT_BROKEN = "default-broken"
    LOGIN_BROKEN = "login-broken"

    # Running software
    SANITY_COMMAND_FAILED = "sanity-command-failed"
    IMPORT_FAILED = "import-failed"
    PROGRAM_FAILED = "program-failed"
    BUILD_FAILED = "build-failed"
    USE_FAILED = "use-failed"
    REQUIREMENT_UNMET = "requirement-unmet"
    CERTIFICATES_MISSING = "certificates-missing"
    MPI_CANNOT_START = "mpi-cannot-start"
    PMI_MISMATCH = "pmi-mismatch"
    SYSTEM_TOOL_BROKEN = "system-tool-broken"
    NOT_RUN = "not-run"

    # Toolkits
    NVCC_MISSING = "nvcc-missing"
    NVCC_FOREIGN = "nvcc-foreign"
    NVCC_BROKEN = "nvcc-broken"
    HOST_COMPILER_UNSUPPORTED = "host-compiler-unsupported"
    HOST_COMPILER_MISSING = "host-compiler-missing"
    PROBE_CANNOT_START = "probe-cannot-start"
    NCU_MISSING = "ncu-missing"
    NCU_NOT_ON_PATH = "ncu-not-on-path"
    NCU_FOREIGN = "ncu-foreign"
    NCU_INCOMPLETE = "ncu-incomplete"
    NCU_BROKEN = "ncu-broken"
    NCU_UI_BROKEN = "ncu-ui-broken"
    VERSION_MISMATCH = "version-mismatch"
    NSYS_BROKEN = "nsys-broken"
    RULE_FORBIDS = "rule-forbids"
    ARCHITECTURE_UNSUPPORTED = "architecture-unsupported"
    DRIVER_TOO_OLD = "driver-too-old"
    NO_USABLE_TOOLKIT = "no-usable-toolkit"
    DEFAULT_CANNOT_PROFILE = "default-cannot-profile"

    # The node
    NO_GPU = "no-gpu"
    GPU_MISSING = "gpu-missing"
    GPU_UNEXPECTED = "gpu-unexpected"
    GPU_UNTESTED = "gpu-untested"
    GPU_BUSY = "gpu-busy"
    GPU_ERROR = "gpu-error"
    PROBE_KILLED = "probe-killed"
    GPU_NEEDS_RESET = "gpu-needs-reset"
    GPU_MEMORY_FAILED = "gpu-memory-failed"
    GPU_ECC_ERRORS = "gpu-ecc-errors"
    XID_ERROR = "xid-error"
    HEALTH_UNREAD = "health-unread"
    NODE_FLAPPING = "node-flapping"
    DRIVER_NOT_LOADED = "driver-not-loaded"
    DRIVER_MISMATCH = "driver-mismatch"
    DRIVER_UNEXPECTED = "driver-unexpected"
    DRIVER_HANGS = "driver-hangs"
    DEVICE_FILES_MISSING = "device-files-missing"
    DEVICE_FILES_DENIED = "device-files-denied"
    FABRIC_NOT_READY = "fabric-not-ready"

    # Profiling
    COUNTERS_RESTRICTED = "counters-restricted"
    COUNTERS_REBOOT_PENDING = "counters-reboot-pending"
    COUNTERS_NOT_PERSISTENT = "counters-not-persistent"
    COUNTERS_OPEN_AGAINST_POLICY = "counters-open-against-policy"
    COUNTERS_CLOSED_BY_POLICY = "counters-closed-by-policy"
    COUNTERS_IN_USE = "counters-in-use"
    CPU_PROFILING_RESTRICTED = "cpu-profiling-restricted"
    CPU_PROFILING_OPEN_AGAINST_POLICY = "cpu-profiling-open-against-policy"
    CHECKED_AS_ROOT = "checked-as-root"
    LOCK_BLOCKED = "lock-blocked"
    TMPDIR_UNUSABLE = "tmpdir-unusable"
    HOME_UNUSABLE = "home-unusable"
    PROFILER_UNAVAILABLE = "profiler-unavailable"
    PROFILING_UNSUPPORTED_MODE = "profiling-unsupported-mode"
    CLOCK_CONTROL_FAILED = "clock-control-failed"
    GPU_PROHIBITED = "gpu-prohibited"
    PTX_TOO_NEW = "ptx-too-new"
    KERNEL_IMAGE_MISSING = "kernel-image-missing"
    NO_COUNTER_VALUE = "no-counter-value"
    PROFILE_FAILED = "profile-failed"

    # Benchmarks
    BENCH_TOOL_MISSING = "bench-tool-missing"
    BENCH_FAILED = "bench-failed"
    BENCH_WRONG_RESULT = "bench-wrong-result"
    BENCH_SLOW = "bench-slow"
    LINK_DEGRADED = "link-degraded"
    NSYS_NO_REPORT = "nsys-no-report"
    PROFILERS_DISAGREE = "profilers-disagree"

    # The run itself
    TIMEOUT = "timeout"
    NOT_REACHED = "not-reached"
    NO_ANSWER = "no-answer"
    WRONG_NODE = "wrong-node"
    MODPROOF_DIFFERS = "modproof-differs"
    NODE_ASLEEP = "node-asleep"
    NODE_DRAINED = "node-drained"
    ODD_NODE = "odd-node"
    NEVER_REPORTED = "never-reported"
    STALE_REPORT = "stale-report"
    STORE_DAMAGED = "store-damaged"
    STORE_UNWRITABLE = "store-unwritable"
    NO_SCRATCH = "no-scratch"
    PROCESS_LIMIT = "process-limit"
    CHECK_FAILED = "check-failed"
    CHECK_CRASHED = "check-crashed"
    CHECK_SKIPPED = "check-skipped"
    CHECK_FILE_BROKEN = "check-file-broken"
    SKIPPED = "skipped"
    NOT_APPLICABLE = "not-applicable"

    def __str__(self) -> str:
        return self._value_

    def __format__(self, format_spec: str) -> str:
        return format(self._value_, format_spec)

    @classmethod
    def _missing_(cls, value: object) -> Cause:
        """Keeps a code that this release does not know, as in a report from a later release."""
        unknown: Cause = _Text.__new__(cls, value)  # type: ignore[call-arg]
        unknown._name_ = unknown._value_ = str(value)
        return unknown
