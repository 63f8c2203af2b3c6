"""A GPU node in namespaces of its own: its /proc/driver, PCI bus, /dev and /etc are ours to write."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from lab import DATA, module_command, put, recording

DRIVER = "580.178.04"
MODELS = {
    "A100": ("NVIDIA A100-SXM4-40GB", 80),
    "H100": ("NVIDIA H100 80GB HBM3", 90),
    "B200": ("NVIDIA B200", 100),
}
OPEN = "options nvidia NVreg_RestrictProfilingToAdminUsers=0\n"
_WRAPPED = ("cudaMalloc", "cudaMemcpy", "cudaGetLastError", "cudaDeviceSynchronize")
# nvcc spends most of its time on what the probes do not use: newer C++, a device link and these headers.
# A header is left out when its guard is defined.
_UNUSED_HEADERS = (
    "DEVICE_FUNCTIONS_HPP",
    *(f"{kind}_FUNCTIONS_H" for kind in ("MATH", "DEVICE_DOUBLE", "TEXTURE_INDIRECT", "SURFACE_INDIRECT")),
    *(f"{kind}_ATOMIC_FUNCTIONS_H" for kind in ("DEVICE", "SM_20", "SM_32", "SM_60")),
    *(f"SM_{sm}_INTRINSICS_H" for sm in (20, 30, 32, 61)),
    *(f"SM_{sm}_RT_H" for sm in (70, 80, 90)),
)
_QUICK_BUILD = "-std=c++03 -nodlink -Xcompiler " + ",".join(f"-D__{name}__" for name in _UNUSED_HEADERS)
_ENTER = """#!/bin/bash
[ "$1" = --inside ] || exec unshare --mount --uts --pid --fork --kill-child --mount-proc "$0" --inside "$@"
shift; set -e; M=${0%/*}
mount --bind $M/proc /proc/driver
mount --bind $M/bus /sys/bus/pci/devices
mount -t tmpfs -o mode=755 dev $M/mnt
cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} $M/dev/. $M/mnt
mkdir $M/mnt/pts; mount -t devpts -o ptmxmode=666 pts $M/mnt/pts; ln -s pts/ptmx $M/mnt/ptmx
mount --rbind $M/mnt /dev
mount -t tmpfs -o mode=1777 tmp /tmp; cp -a $M/tmp/. /tmp; chmod 1777 /tmp
mount -t overlay -o lowerdir=$M/etc:/etc etc /etc
mount -t overlay -o lowerdir=$M/lib:/usr/lib/x86_64-linux-gnu lib /usr/lib/x86_64-linux-gnu
. $M/mounts
"$@"
"""


@cache
def _replayed_driver():
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "driver.so")
        subprocess.run(["cc", "-shared", "-fPIC", "-w", DATA / "replay/driver.c", "-o", library], check=True)
        return library.read_bytes()


class Machine:
    def __init__(self, top, gpus=("A100",)):
        self.top, self.state = top, top / "proc/replay"
        for folder in ("bus", "dev", "mnt", "tmp", "lib"):
            (top / folder).mkdir(parents=True)
        self.enter = [put(top / "enter", _ENTER, 0o755)]
        put(top / "mounts")
        put(top / "etc/modprobe.d/ncu.conf", OPEN)
        for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
            put(top / "lib" / name, _replayed_driver(), 0o755)
        self.builds_with(_QUICK_BUILD)
        for log in ("launches", "profiles"):
            put(self.state / log, mode=0o666)
        self.driver(DRIVER)
        self.counters(open=True)
        self.set(count=len(gpus))
        self.replay(recording("ncu", "profile-ok"))
        put(self.state / "ncu.spin", recording("ncu", "ncu-spin-base-units")["stdout"])
        for name in ("nvidiactl", "nvidia-uvm", *(f"nvidia{index}" for index in range(len(gpus)))):
            put(top / "dev" / name, mode=0o666)
        put(top / "dev/kmsg", "5,0,0,-;Linux version\n", 0o600)
        for index, model in enumerate(gpus):
            self.plug_in(index, model)

    def builds_with(self, flags):
        """Gives nvcc these flags, beside those that link a program to the replayed driver."""
        wraps = ",".join(f"--wrap={name}" for name in _WRAPPED)
        line = f"export NVCC_APPEND_FLAGS='{flags} -Xlinker {wraps},-l:libcuda.so.1'\n"
        put(self.top / "etc/profile.d/replay.sh", line)

    def pull_out(self, index):
        """Takes the last GPU off the bus."""
        shutil.rmtree(self.slot(index))
        shutil.rmtree(self.top / "proc/nvidia/gpus" / self.slot(index).name)
        self.set(count=index)

    def plug_in(self, index, kind):
        model, sm = MODELS[kind]
        self.set(count=index + 1)
        self.set(index, model=model, sm=sm, width=16, max_width=16, generation=5)
        put(self.slot(index) / "vendor", "0x10de\n")
        put(self.slot(index) / "class", "0x030200\n")
        (self.slot(index) / "driver").symlink_to("../nvidia")
        facts = f"Model: \t\t {model}\nDevice Minor: \t {index}\nGPU Excluded:\t No\n"
        put(self.top / "proc/nvidia/gpus" / self.slot(index).name / "information", facts)

    def slot(self, index):
        return self.top / f"bus/0000:{index + 1:02x}:00.0"

    def set(self, gpu=None, **values):
        for name, value in values.items():
            put(self.state / (("" if gpu is None else f"{gpu}.") + name.replace("_", "-")), value)

    def driver(self, version):
        put(
            self.top / "proc/nvidia/version",
            recording("node", "proc-version")["stdout"].replace(DRIVER, version),
        )
        self.set(version=version)

    def counters(self, open):
        params = recording("node", "proc-params")["stdout"]
        put(self.top / "proc/nvidia/params", params.replace("AdminOnly: 0", f"AdminOnly: {int(not open)}"))

    def replay(self, answer):
        for part in ("stdout", "stderr", "exit"):
            put(self.state / f"ncu.{part}", answer.get(part, ""))

    def logs_in_with(self, stack, *lines):
        """Gives a login this stack's module system and tree, by that system's own script."""
        command = module_command(stack.system)
        if command.endswith(".tcl"):
            init = f'eval "$(tclsh {command} bash autoinit)"'
        else:
            init = f". {command.removesuffix('libexec/lmod')}init/bash"
        put(
            self.top / "etc/profile.d/lmod.sh",
            "\n".join([init, f"export MODULEPATH={stack.modules}", *lines]),
        )

    def on_entry(self, line):
        with open(self.top / "mounts", "a") as file:
            print(line, file=file)

    def log(self, name):
        return (self.state / name).read_text().splitlines()
