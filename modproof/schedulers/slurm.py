"""Reads and changes the state of Slurm's nodes. Names and reasons are passed as arguments, with no shell."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from modproof.base import nodesets
from modproof.base.errors import InputError
from modproof.base.files import contents
from modproof.base.text import one_line
from modproof.schedulers.slurm_nodes import SINFO_FORMAT, SlurmNode, parse_fields, parse_nodes
from modproof.system import process

_TIMEOUT = 60.0
SHORT_TIMEOUT = 5.0  # This is for questions whose answer a check can do without.
# slurmd gives a health check no PATH, and the PATH of a systemd unit lacks the folders that a login adds.
_USUAL_FOLDERS = ("/usr/local/bin", "/usr/bin", "/opt/slurm/bin", "/opt/slurm/current/bin")
_PACKAGED_CONFIGURATIONS = (
    "/etc/slurm/slurm.conf",
    "/etc/slurm-llnl/slurm.conf",
    "/run/slurm/conf/slurm.conf",
)
_SLURM_VARIABLES = ("SLURM_", "SRUN_", "SINFO_", "SCONTROL_", "SCANCEL_")
_CLUSTER_VARIABLE = "SLURM_CLUSTERS"  # A sweep asks the same cluster as the admin's own commands do.
# The files in which packages keep slurmd's options. On a configless node, those name the controller.
_SLURMD_OPTIONS = ("/etc/default/slurmd", "/etc/sysconfig/slurmd")
_CONF_SERVER = re.compile(r"""(?m)^[^#\n]*--conf-server[= ]+["']?([^\s"']+)""")


class CommandFailed(InputError):
    """One of Slurm's commands failed.

    `slurm_message` is the error that the command printed. It is empty if the command was ended from outside.
    """

    def __init__(self, name: str, done: process.Completed) -> None:
        super().__init__(f"{name} {done.complaint}")
        was_ended = done.timed_out or done.flooded or done.killed_by
        self.slurm_message = "" if was_ended else one_line(done.stderr.strip() or done.stdout, 240)


class NoCluster(InputError):
    """Slurm's commands are installed, but they found no cluster. The site may simply not use them."""


def locates_configuration(variable: str) -> bool:
    """Returns whether this variable tells Slurm's commands where to find their configuration."""
    return variable.startswith("SLURM_CONF")


def must_be_unset(variable: str) -> bool:
    """Returns whether this variable could make a new job a step of ours, or change what commands print."""
    is_kept = locates_configuration(variable) or variable == _CLUSTER_VARIABLE
    return variable.startswith(_SLURM_VARIABLES) and not is_kept


def command(name: str, *args: str, timeout: float = _TIMEOUT, about_this_node: bool = False) -> str:
    """Runs one of Slurm's commands and returns its output. Raises CommandFailed if it fails."""
    env = environment()
    if about_this_node:
        env.pop(_CLUSTER_VARIABLE, None)
    done = process.run([path_of(name) or name, *args], env=env, timeout=timeout)
    if not done.ok:
        raise CommandFailed(name, done)
    return done.stdout


def environment() -> dict[str, str]:
    """Returns the environment in which Slurm's commands find their cluster, and print what we can read."""
    env = {variable: value for variable, value in os.environ.items() if not must_be_unset(variable)}
    if server := _configuration_server():
        env.setdefault("SLURM_CONF_SERVER", server)
    return {**env, "SLURM_TIME_FORMAT": "%s"}


def use_own_cluster() -> None:
    """Makes all further Slurm commands of this process ask the cluster that this node belongs to."""
    os.environ.pop(_CLUSTER_VARIABLE, None)


def _configuration_server() -> str | None:
    """Returns the --conf-server in slurmd's options, or None.

    Slurm's commands use that server only if they find no configuration file, as on a configless node before
    slurmd has started.
    """
    servers = [server for path in _SLURMD_OPTIONS for server in _CONF_SERVER.findall(contents(path))]
    return next(iter(servers), None)


def path_of(name: str) -> str | None:
    """Returns the path of one of Slurm's commands, or None if it is not installed."""
    folders = [folder for folder in os.environ.get("PATH", "").split(":") if folder.startswith("/")]
    return shutil.which(name, path=":".join([*folders, *_USUAL_FOLDERS]))


def is_known_to_be_in_use() -> bool:
    """Returns whether anything on this node shows that it belongs to a Slurm cluster.

    A cluster that is found only through DNS leaves no such sign.
    """
    if path_of("scontrol") != "/usr/bin/scontrol":
        return True  # A site's own build knows where its configuration is.
    if own_node_name() or _configuration_server():
        return True
    return any(map(locates_configuration, os.environ)) or any(map(os.path.exists, _PACKAGED_CONFIGURATIONS))


def read_nodes(only: str | None = None) -> dict[str, SlurmNode]:
    """Returns every node that Slurm knows, or only one, by name."""
    # JSON output is not used. It changes between Slurm's releases, and with it sinfo exits 0 even if the
    # controller is down.
    selection = [f"--nodes={only}"] if only else []
    listed = command("sinfo", "--noheader", "--Node", "--all", f"--format={SINFO_FORMAT}", *selection)
    if not listed.strip():
        return {}
    shown = command("scontrol", "--all", "--oneliner", "show", "node", *([only] if only else []))
    return parse_nodes(listed, shown)


def describe_this_node(name: str, timeout: float = SHORT_TIMEOUT) -> dict[str, str] | None:
    """Returns scontrol's fields for the node that we run on, or None if it is no node of a Slurm cluster.

    `name` may be the host name, even if slurm.conf gives the node another name. Raises InputError if Slurm
    does not answer.
    """
    if path_of("scontrol") is None:
        return None
    try:
        words = ("--details", "show", "node", name_of_this_node(name))
        shown = command("scontrol", *words, timeout=timeout, about_this_node=True)
    except CommandFailed as problem:
        if problem.slurm_message.endswith(" not found"):
            return None
        if is_known_to_be_in_use():
            raise
        raise NoCluster(str(problem)) from None
    return parse_fields(shown)


def name_of_this_node(name: str) -> str:
    """Returns Slurm's name for the node that we run on.

    Slurm is asked only if `name` is this machine's host name and slurmd did not start us. In any other case,
    or if Slurm does not give exactly one name, `name` is returned.
    """
    if own_node_name() or name != socket.gethostname().partition(".")[0]:
        return name
    try:
        aliases = command("scontrol", "show", "aliases", timeout=SHORT_TIMEOUT, about_this_node=True).split()
    except InputError:
        return name
    return aliases[0] if len(aliases) == 1 else name


def spool_folder(node: str) -> str:
    """Returns this node's SlurmdSpoolDir. Raises InputError if Slurm does not say."""
    found = re.search(
        r"(?m)^SlurmdSpoolDir\s*= (/.*)", command("scontrol", "show", "config", about_this_node=True)
    )
    if not found:
        raise InputError("scontrol show config gives no SlurmdSpoolDir")
    return found[1].strip().replace("%n", node).replace("%h", socket.gethostname().partition(".")[0])


def drain(nodes: Sequence[str], reason: str, *, through_reboot: bool = False) -> None:
    """Drains the nodes, or replaces the reason of drained nodes. Raises InputError if that fails.

    With `through_reboot`, the state is FAIL instead of DRAIN. Slurm clears DRAIN when a node registers after
    `scontrol reboot` with ASAP or nextstate, but it keeps FAIL. Like DRAIN, FAIL keeps new jobs away, ends no
    running job, and is cleared by RESUME.
    """
    state = "FAIL" if through_reboot else "DRAIN"
    command("scontrol", "update", f"NodeName={','.join(nodes)}", f"State={state}", f"Reason={reason}")


def resume(nodes: Sequence[str]) -> None:
    """Returns the nodes to service. Raises InputError if that fails."""
    command("scontrol", "update", f"NodeName={','.join(nodes)}", "State=RESUME")


@dataclass(frozen=True, order=True)
class FeatureChange:
    """A change that adds or removes one feature, with the comma-separated lists of features that result.

    Slurm replaces whole lists, so the lists hold the node's other features too.
    """

    removes: bool
    available: str
    active: str

    @classmethod
    def adding(cls, feature: str, node: SlurmNode) -> FeatureChange:
        """Returns the change that gives the node this feature."""
        available = [*_without(feature, node.available_features), feature]
        active = [*_without(feature, node.active_features), feature]
        return cls(removes=False, available=",".join(available), active=",".join(active))

    @classmethod
    def removing(cls, feature: str, node: SlurmNode) -> FeatureChange:
        """Returns the change that takes this feature from the node."""
        available = _without(feature, node.available_features)
        active = _without(feature, node.active_features)
        return cls(removes=True, available=",".join(available), active=",".join(active))

    def config_line(self, nodes: Sequence[str]) -> str:
        """Returns the line for slurm.conf that makes the change permanent."""
        return f"NodeName={nodesets.fold(nodes)} Features={self.available}"

    def commands(self, nodes: Sequence[str]) -> list[str]:
        """Returns the shell commands that make the change, in the order in which they must run."""
        update = ["scontrol", "update", f"NodeName={nodesets.fold(nodes)}"]
        set_available = shlex.join([*update, f"AvailableFeatures={self.available}"])
        set_active = shlex.join([*update, f"ActiveFeatures={self.active}"])
        # An active feature must be available at every step.
        if self.removes:
            return [set_active, set_available]
        return [set_available, set_active]


def _without(feature: str, features: Sequence[str]) -> list[str]:
    return [name for name in features if name != feature]


def own_node_name() -> str | None:
    """Returns this node's name in Slurm, if slurmd started us."""
    return os.environ.get("SLURMD_NODENAME") or None
