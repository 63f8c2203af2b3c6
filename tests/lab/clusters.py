"""Real slurmctld, slurmd and sshd for four nodes, on the loopback of a private network namespace.

A node that reboots loses all its processes and mounts, and comes back with a new uptime and boot id.
"""

import os
import re
import signal
import socket
import subprocess
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from lab import REPOSITORY, put
from lab.command import CRON, MODPROOF, modproof, nodes_of, running
from lab.machines import Machine
from lab.stacks import Stack

NODES = {"ra4-2": "A100", "ra7-2": "H100", "ra8-3": "H100", "ra8-4": "H100"}
HOSTNAMES = {**{name: name for name in NODES}, "ra7-2": "hopper-host"}
ALL = "ra4-2,ra7-2,ra8-[3-4]"
_SLURM = """
ClusterName=lab
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={top}/munge/socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={top}/state
SlurmdSpoolDir={top}/spool/%n
SlurmctldPidFile={top}/ctld.pid
SlurmdPidFile={top}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SlurmctldParameters=enable_configless
GresTypes=gpu
ReturnToService={return_to_service}
SchedulerParameters=sched_interval=1,batch_sched_delay=0
RebootProgram={top}/reboot
SuspendProgram={top}/power-off
ResumeProgram={top}/power-on
SuspendTime=99999
SuspendTimeout=2
SlurmdTimeout=12
KillWait=2
HealthCheckProgram={top}/health
HealthCheckInterval={health_interval}
PartitionName=gpu_p Nodes=ALL Default=YES MaxTime=60 State=UP
PartitionName=short Nodes=ra8-3 MaxTime=15 State=UP
"""
_SSHD = """ListenAddress 127.0.0.1:{port}
HostKey {top}/host
PidFile none
AuthorizedKeysFile {top}/user.pub
StrictModes no
UsePAM no
PasswordAuthentication no
PermitUserRC no
SetEnv HOME={top}/home
Banner {top}/banner
"""
_SSH = """Host inner*
  ProxyJump jump
Host jump
  Port 22220
Host crowded*
  Port 22221
Host refused innerdead
  Port 22229
Host hung
  Port 22228
Host stranger
  HostKeyAlias stranger
Host *
  HostName 127.0.0.1
  Port 22200
  IdentityFile {top}/user
  IdentitiesOnly yes
  IdentityAgent none
  HostKeyAlias lab
  UserKnownHostsFile {top}/known
  GlobalKnownHostsFile /dev/null
  BatchMode yes
  # The default, which resists quantum computers, costs several times as much.
  KexAlgorithms curve25519-sha256
"""
_HUNG = "import socket, time; s = socket.create_server(('127.0.0.1', 22228)); time.sleep(9999)"


def eventually(condition, seconds=40):
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.1)
    return found


class Cluster:
    def __init__(
        self, top, return_to_service=2, health_interval=5, gpus=1, with_epilog=False, with_logins=False
    ):
        self.gpus, self.with_epilog = gpus, with_epilog
        self.modproof = MODPROOF
        self.settings = {"return_to_service": return_to_service, "health_interval": health_interval}
        self.before_slurmd = None  # A command that each node runs as it boots.
        self.stopping = threading.Event()
        self.power = threading.Thread(target=self._obey_power_requests)
        self.top, self.daemons, self.holders, self.slurmds = top, [], {}, {}
        self.env = {**CRON, "SLURM_CONF": str(top / "slurm.conf"), "PATH": "/usr/bin:/bin:/usr/sbin"}
        self.stack = Stack(top / "apps")
        self.stack.cuda()
        self.stack.add("zlib/1.3")
        self.machines = {name: Machine(top / name, [model] * gpus) for name, model in NODES.items()}
        if with_logins:  # A login then has the stack, so no site file is needed.
            for machine in self.machines.values():
                machine.logs_in_with(self.stack)

    def start(self):
        top = self.top
        holder = self._hold(["unshare", "--net"], "net")
        self.inside = ["nsenter", "--net", "--target", str(holder)]
        self.run("ip", "link", "set", "lo", "up")
        # Without this, getaddrinfo fails even for 127.0.0.1.
        self.run("ip", "addr", "add", "127.0.0.2/8", "dev", "lo")
        self._configure()
        self._spawn(
            self.inside,
            "munged",
            "-F",
            "-f",
            f"--socket={top}/munge/socket",
            f"--key-file={top}/munge/key",
            f"--pid-file={top}/munge/pid",
            f"--seed-file={top}/munge/seed",
        )
        eventually((top / "munge/socket").exists)
        self._spawn(self.inside, "slurmctld", "-D", "-c")
        self._spawn(self.inside, "/usr/bin/python3", "-c", _HUNG)
        self._sshd(self.inside, 22220, "PermitOpen 127.0.0.1:22200 127.0.0.1:22229")
        for name, machine in self.machines.items():
            put(machine.top / "etc/hosts", f"127.0.0.1 localhost {socket.gethostname()} {HOSTNAMES[name]}\n")
            put(machine.top / "etc/node-name", name)
            if self.with_epilog:  # A check over ssh can then ask which GPUs the jobs hold.
                put(machine.top / "etc/slurm/slurm.conf", f"Include {top}/slurm.conf\n")
            machine.on_entry(f"hostname {HOSTNAMES[name]}")
            machine.on_entry("mount --bind $M/boot_id /proc/sys/kernel/random/boot_id")
            self.boot(name, uptime=100)
        self.power.start()
        self._sshd(self.on("ra4-2"), 22221, "MaxStartups 1")
        self.wait_until_idle()

    def boot(self, name, uptime=0):
        if not uptime:
            # Slurm records a boot time in whole seconds, and it must be later than the request to reboot.
            time.sleep(2)
        machine = self.machines[name]
        put(machine.top / "boot_id", uuid.uuid4())
        offset = uptime - int(time.clock_gettime(time.CLOCK_BOOTTIME))
        new_clock = ["unshare", "--time", f"--boottime={offset}", "--fork", "--kill-child"]
        self.holders[name] = self._hold([*self.inside, *new_clock, *machine.enter], name)
        self._sshd(self.on(name), 22200 + list(NODES).index(name))
        if self.before_slurmd:
            self._spawn(self.on(name), *self.before_slurmd).wait(60)
        self.start_slurmd(name)

    def power_off(self, name):
        os.kill(self.holders[name], signal.SIGKILL)
        self.slurmds[name].wait(20)

    def _obey_power_requests(self):
        while not self.stopping.wait(0.1):
            for request in sorted((self.top / "power").iterdir()):
                name, _, action = request.name.partition(".")
                if action != "on":
                    self.power_off(name)
                if action != "off":
                    self.boot(name)
                request.unlink()

    def stop(self):
        self.stopping.set()
        if self.power.is_alive():
            self.power.join()
        for daemon in reversed(self.daemons):
            if daemon.poll() is None:
                os.killpg(daemon.pid, signal.SIGKILL)
            daemon.wait()

    def on(self, name):
        return [
            "nsenter",
            "--net",
            "--mount",
            "--pid",
            "--uts",
            "--time",
            "--target",
            str(self.holders[name]),
        ]

    def run(self, *args, where=None):
        words = [*(self.on(where) if where else self.inside), *map(str, args)]
        return subprocess.run(
            words, env=self.env, capture_output=True, text=True, check=True, timeout=60
        ).stdout.strip()

    def start_slurmd(self, name):
        self.slurmds[name] = self._spawn(self.on(name), "slurmd", "-D", "-N", name)

    def kill_slurmd(self, name):
        os.kill(_child_of(self.slurmds[name].pid), signal.SIGKILL)

    def is_being_checked(self, option="--from-sweep"):
        """Returns whether this cluster is being checked. Another test's cluster may be running beside it."""
        for pid in running(option):
            with suppress(OSError):
                if os.path.samefile(f"/proc/{pid}/ns/net", f"/proc/{self.inside[-1]}/ns/net"):
                    return True
        return False

    def states(self):
        lines = self.run("sinfo", "-h", "-N", "-o", "%N|%T|%E").splitlines()
        return {name: (state, reason) for name, state, reason in (line.split("|", 2) for line in lines)}

    def wait_until_idle(self):
        eventually(lambda: {state for state, _ in self.states().values()} == {"idle"}, 60)

    def contrib(self, name):
        """Returns the text of a file from contrib/, with its paths adapted as the manual says."""
        settings = f"export MODPROOF_SITE={self.stack.top}/site.yaml SLURM_CONF={self.top}/slurm.conf"
        script = (REPOSITORY / "contrib" / name).read_text()
        for path in ("/var/lib", "/shared", "/srv/docs", "/var/www/html"):
            script = script.replace(path, str(self.top))
        script = script.replace("/run/", "/tmp/")  # Each node has a /tmp of its own, which a reboot empties.
        script = script.replace("modproof=/opt/", f"{settings}\nmodproof=/opt/")
        return script.replace("/opt/modproof/bin/modproof", str(self.modproof))

    def health_check(self, name):
        """Runs contrib/health-check as slurmd would, and returns what it did in Slurm."""
        script = put(self.top / f"health-{name}", self.contrib("health-check"), 0o755)
        words = [*self.on(name), "env", "-i", f"SLURMD_NODENAME={name}", script]
        return subprocess.run(words, capture_output=True, text=True, timeout=60).stderr

    def start_job(self, name, gpus=1):
        """Starts a job that runs until it is ended. Returns its id and the numbers of its GPUs."""
        words = ("--parsable", "-w", name, f"--gres=gpu:{gpus}", "--mem=100", "-o", "/dev/null", "-D", "/")
        job = self.run("sbatch", *words, "--wrap", "exec sleep 9999")
        shown = eventually(
            lambda: re.search(r"IDX:([0-9,-]+)", self.run("scontrol", "-d", "show", "job", job))
        )
        return job, shown[1]

    def end_jobs(self, *jobs):
        """Ends jobs, and waits until their Epilogs have run."""
        self.run("scancel", *jobs)
        eventually(lambda: not set(jobs) & set(self.run("squeue", "-h", "-o", "%i").split()), 60)

    def site(self, **more):
        """Writes a site file without the Hopper rule, since the real toolkit here is CUDA 12.4."""
        usual = {"cluster": "lab", "rules": {"hopper": {"enabled": False}}, "login_shells": []}
        return self.stack.site(**{**usual, **more})

    def sweep_words(self, *args, site=None):
        return ["sweep", "--site", self.site(**site or {}), "--ssh-config", self.top / "ssh", *args]

    def sweep(self, *args, site=None):
        done = modproof(
            *self.sweep_words("--format", "json", *args, site=site), inside=self.inside, env=self.env
        )
        self.said = done.stderr
        return nodes_of(done)

    def _configure(self):
        top = self.top
        for folder in ("state", "munge", "power", *(f"spool/{name}" for name in NODES)):
            (top / folder).mkdir(parents=True)
        self.run("mungekey", "-c", "-k", top / "munge/key")
        nodes = "".join(
            f"NodeName={name} NodeHostname={HOSTNAMES[name]} NodeAddr=127.0.0.1 Port={26821 + number} "
            f"CPUs=2 RealMemory=4000 Gres=gpu:{model}:{self.gpus} Features={model}\n"
            for number, (name, model) in enumerate(NODES.items())
        )
        if self.with_epilog:
            nodes += f"Epilog={put(top / 'epilog', '#!/bin/sh', 0o755)}\n"
        host = socket.gethostname().partition(".")[0]
        put(top / "slurm.conf", nodes + _SLURM.format(top=top, host=host, **self.settings))
        if not self.run("slurmd", "-V").split()[1].startswith("22."):
            put(top / "cgroup.conf", "CgroupPlugin=disabled\n")
        put(top / "reboot", f"#!/bin/sh\ntouch {top}/power/$(cat /etc/node-name).reboot\n", 0o755)
        for action in ("off", "on"):
            each = f"for name in $(scontrol show hostnames $1); do touch {top}/power/$name.{action}; done"
            put(top / f"power-{action}", f"#!/bin/sh\nexport SLURM_CONF={top}/slurm.conf\n{each}\n", 0o755)
        for index in range(self.gpus):
            self.run("mknod", top / f"nvidia{index}", "c", "1", 3 + 2 * index)
        files = f"{top}/nvidia[0-{self.gpus - 1}]" if self.gpus > 1 else f"{top}/nvidia0"
        gres = [f"NodeName={name} Name=gpu Type={model} File={files}\n" for name, model in NODES.items()]
        put(top / "gres.conf", "".join(gres))
        put(top / "health", "#!/bin/sh\n", 0o755)
        for key in ("host", "user"):
            self.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", top / key)
        put(top / "known", f"lab {(top / 'host.pub').read_text()}")
        put(top / "banner", "Authorised use only\n")
        put(top / "home/.bashrc", 'printf "Welcome {"\n')
        ports = "".join(f"Host {name}\n  Port {22200 + number}\n" for number, name in enumerate(NODES))
        put(top / "ssh", ports + _SSH.format(top=top))
        Path("/run/sshd").mkdir(exist_ok=True)

    def _sshd(self, inside, port, extra=""):
        config = put(self.top / f"sshd-{port}", _SSHD.format(top=self.top, port=port) + extra)
        self._spawn(inside, "/usr/sbin/sshd", "-D", "-e", "-f", config)

    def _hold(self, inside, name):
        """Starts a process that keeps these namespaces alive."""
        ready = self.top / f"{name}.ready"
        ready.unlink(missing_ok=True)
        pid = self._spawn(inside, "sh", "-c", f"touch {ready}; exec sleep infinity").pid
        eventually(ready.exists)
        while child := _child_of(pid):
            pid = child
        return pid

    def _spawn(self, inside, *args):
        with open(self.top / "daemons.log", "a") as log:
            words = [*map(str, inside), *map(str, args)]
            self.daemons.append(
                subprocess.Popen(
                    words,
                    env=self.env,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            )
        return self.daemons[-1]


@contextmanager
def running_cluster(top, **settings):
    cluster = Cluster(top, **settings)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


def _child_of(pid):
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
    return int(children[0]) if children else None
