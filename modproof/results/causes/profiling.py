"""Causes about counter permissions and the profile of the probe kernel."""

from modproof.results.causes.cause import Cause, Scope

CAUSES = (
    Cause(
        "counters-restricted",
        Scope.NODE,
        "Only root may read the GPU's performance counters, so users cannot profile",
        "put 'options nvidia NVreg_RestrictProfilingToAdminUsers=0' in /etc/modprobe.d/ncu.conf, "
        "rebuild the initramfs and reboot",
        profiling_only=True,
    ),
    Cause(
        "counters-reboot-pending",
        Scope.NODE,
        "The counters are configured open, but the running driver has them closed",
        "rebuild the initramfs and reboot",
        profiling_only=True,
    ),
    Cause(
        "counters-not-persistent",
        Scope.NODE,
        "The counters are open now, but nothing keeps them open after a reboot",
        "put 'options nvidia NVreg_RestrictProfilingToAdminUsers=0' in /etc/modprobe.d/ncu.conf "
        "and rebuild the initramfs",
        profiling_only=True,
    ),
    Cause(
        "counters-open-against-policy",
        Scope.NODE,
        "Users can read the counters, and the site file says they must not",
        "set NVreg_RestrictProfilingToAdminUsers=1, rebuild the initramfs and reboot",
        profiling_only=True,
    ),
    Cause(
        "counters-closed-by-policy",
        Scope.NODE,
        "The counters are closed, as the site file asks",
        "none needed",
        profiling_only=True,
    ),
    Cause(
        "counters-in-use",
        Scope.NODE,
        "Another tool, such as DCGM, holds the counters",
        "stop its profiling metrics (dcgmi profile --pause) while users profile",
        profiling_only=True,
    ),
    Cause(
        "checked-as-root",
        Scope.NODE,
        "The profile ran with privileges, which proves nothing about users",
        "check as an ordinary user",
        profiling_only=True,
    ),
    Cause(
        "lock-blocked",
        Scope.NODE,
        "ncu's lock in the shared temporary folder shuts users out",
        "remove it, or create /tmp/nvidia with mode 1777 at boot",
        profiling_only=True,
    ),
    Cause(
        "tmpdir-unusable",
        Scope.NODE,
        "A tool cannot write to its temporary folder",
        "free or mend the temporary folder, or set TMPDIR",
        profiling_only=True,
    ),
    Cause(
        "home-unusable",
        Scope.NODE,
        "ncu cannot use the home folder",
        "make HOME readable and writable by the user",
        profiling_only=True,
    ),
    Cause(
        "profiler-unavailable",
        Scope.NODE,
        "ncu cannot reach the driver's profiling interface",
        "install the driver's full set of libraries; sandboxed containers cannot profile",
        profiling_only=True,
    ),
    Cause(
        "profiling-unsupported-mode",
        Scope.NODE,
        "The GPU runs in a mode that ncu cannot profile (MPS, confidential computing)",
        "turn the mode off on nodes meant for profiling",
        profiling_only=True,
    ),
    Cause(
        "clock-control-failed",
        Scope.NODE,
        "ncu could not lock the GPU's clocks",
        "run ncu with --clock-control none",
        profiling_only=True,
    ),
    Cause(
        "ptx-too-new",
        Scope.STACK,
        "The driver cannot compile this toolkit's PTX",
        "build for the GPU's own architecture, or update the driver",
        profiling_only=True,
    ),
    Cause(
        "kernel-image-missing",
        Scope.STACK,
        "The program holds no code for this GPU",
        "compile with the -arch of this GPU; see whether NVCC_APPEND_FLAGS overrides it",
        profiling_only=True,
    ),
    Cause(
        "no-counter-value",
        Scope.NODE,
        "ncu ended without a plausible counter value for the probe kernel",
        "run ncu by hand on this node; a newer ncu may be needed",
        profiling_only=True,
    ),
    Cause(
        "profile-failed",
        Scope.NODE,
        "ncu failed without naming a cause",
        "try a newer ncu, and read dmesg",
        profiling_only=True,
    ),
)
