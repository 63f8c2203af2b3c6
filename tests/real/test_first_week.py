"""A new site goes from its first check to a clean report, and through a week of changes."""

import shutil
import subprocess
from pathlib import Path

import pytest
from lab import put
from lab.command import CRON, MODPROOF
from lab.stacks import CUDA, library

GCC = "GCCcore/12.3.0"
# libfaketime makes Python's sleep fail.
CLOCK = """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += DAY * 86400;
    return status;
}
"""


class Admin:
    """Types commands on a GPU node, on a day of the past week."""

    def __init__(self, stack, machine, place):
        self.machine, self.place, self.day = machine, place, -7
        (place / "etc").mkdir()
        shutil.copy(stack.site(), place / "etc/site.yaml")

    def types(self, line):
        for path, ours in (("/shared/modproof", "store"), ("/etc/modproof", "etc")):
            line = line.replace(path, f"{self.place}/{ours}")
        env = {
            **CRON,
            "PATH": f"{Path(MODPROOF).parent}:{CRON['PATH']}",
            "MODPROOF_SITE": f"{self.place}/etc/site.yaml",
        }
        clock = f"export LD_PRELOAD={library(self.place / 'libday.so', CLOCK, f'-DDAY={self.day}')}"
        words = [*self.machine.enter, "bash", "-c", f"cd {self.place}; {clock}; {line}"]
        done = subprocess.run(words, env=env, capture_output=True, text=True, timeout=200)
        assert done.stderr == "", line
        return done

    def reads_the_next_mail(self):
        self.day += 1
        self.types("modproof check --quick --store /shared/modproof")
        return self.types("modproof report --store /shared/modproof --changes-only").stdout


@pytest.fixture
def admin(stack, machine, place):
    stack.cuda()
    stack.add(GCC)
    stack.add("zlib/1.2", needs=[GCC])
    stack.add("GROMACS/2023", needs=["zlib/1.2"])
    stack.add("R/4.3", stack.call("whatis", "Description: Statistics"), needs=["zlib/1.2"])
    for number in range(12):
        stack.add(f"Tool{number}/1")
        shutil.rmtree(stack.add(f"Old{number}/1"))
    stack.add("Orphan/1", needs=["Removed/1"])
    put(stack.add("Sloppy/1") / "bin/helper", "#!/usr/bin/python2\n", 0o755)
    return Admin(stack, machine, place)


def test_from_the_first_check_through_a_week(admin, stack, machine, place):
    assert admin.types("modproof check --store /shared/modproof").returncode == 2
    waive = "modproof waive --store /shared/modproof --until $(date -d '90 days' +%F) --reason known"
    admin.types(f"{waive} >waivers.yaml && cat waivers.yaml >>/etc/modproof/site.yaml")
    assert (place / "etc/site.yaml").read_text().count("cause:") == 3
    green = admin.types("modproof check --store /shared/modproof")
    assert green.returncode == 0 and "14 waived faults" in green.stdout
    assert admin.reads_the_next_mail() == ""

    shutil.rmtree(stack.top / "software/R")
    mail = admin.reads_the_next_mail()
    assert "fix: reinstall R/4.3" in mail and len(mail.splitlines()) <= 15

    stack.add("R/4.3", stack.call("whatis", "Description: Statistics"), needs=["zlib/1.2"])
    (stack.modules / "GROMACS/2023.lua").unlink()
    stack.add("zlib/1.3")
    kinds = [line.split()[0] for line in admin.reads_the_next_mail().partition("\n\n")[0].splitlines()]
    assert kinds == ["gone", "default", "new", "mended"]

    machine.driver("590.48.01")
    assert "580.178.04 -> 590.48.01" in admin.reads_the_next_mail()

    removal = admin.types("modproof impact --store /shared/modproof --remove GCCcore/12.3.0")
    assert removal.returncode == 1 and "R/4.3: it needs zlib/1.2" in removal.stdout
    assert (
        f"{CUDA}: it has no sm_100"
        in admin.types("modproof impact --store /shared/modproof --gpu B200").stdout
    )
    assert admin.types("modproof impact --store /shared/modproof --driver 590").returncode == 0
    (stack.modules / f"{GCC}.lua").rename(place / "away")
    assert "blocks 1 module: R/4.3" in admin.reads_the_next_mail()
    (place / "away").rename(stack.modules / f"{GCC}.lua")

    for folder in stack.modules.glob("Tool*"):
        shutil.rmtree(folder)
    assert "12 of 30 modules are gone" in admin.reads_the_next_mail().splitlines()[0]

    admin.day = 0
    week = admin.types("modproof diff --store /shared/modproof $(date -d '7 days ago' +%F) today")
    assert week.returncode == 1 and "13 of 31 modules are gone: GROMACS/2023" in week.stdout
    assert (
        admin.types(
            "modproof report --store /shared/modproof --format html --output modproof.html"
        ).returncode
        == 0
    )
    assert "580.178.04 -&gt; 590.48.01" in (place / "modproof.html").read_text()
    admin.types("modproof docs --store /shared/modproof --sections catalogue --output software.md")
    assert "| `module load R/4.3` | loads and links |  | Statistics |" in (place / "software.md").read_text()
