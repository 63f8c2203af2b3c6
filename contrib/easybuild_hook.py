"""An EasyBuild hook that publishes a new module only if it and the modules that need it pass modproof.

    eb --hooks=/path/to/easybuild_hook.py zlib-1.3.1.eb

The hook makes EasyBuild write each modulefile into a temporary folder, where modproof checks it. If the check
fails or cannot run, the install fails. Users then never see the module, and the next eb builds it again.
Set MODPROOF_CHECK to use another command, such as "/opt/modproof/bin/modproof check --deep".
This file runs in EasyBuild's Python, which may be 3.6.
"""

import json
import os
import shlex
import shutil
import subprocess
import tempfile

from easybuild.framework.easyconfig.easyconfig import ActiveMNS
from easybuild.tools.build_log import EasyBuildError, print_msg
from easybuild.tools.config import build_option
from easybuild.tools.environment import ORIG_OS_ENVIRON
from easybuild.tools.filetools import read_file, remove_file, write_file
from easybuild.tools.hooks import KNOWN_HOOKS

_WARNING, _FAILURE = 1, 2
# post_easyblock_hook is the best time for the check. The install's log is then in place, and --deep takes
# the sanity commands from that log.
_HAS_A_LAST_HOOK = "post_easyblock_hook" in KNOWN_HOOKS
_still_to_build = []  # The names of this run's modules that come after the current one.
_earlier_texts = {}  # The text of each modulefile that --module-only is about to replace, by path.
_staged = {}  # The modules that wait for their check, by easyblock.


class _StagedModule:
    """Redirects a modulefile to a temporary folder, and delays its links and its mark as the default."""

    def __init__(self, easyblock):
        self.easyblock = easyblock
        self.live_path = easyblock.mod_filepath
        # The path ends in the whole live path, so that modproof finds the module's level in a hierarchy.
        self.path = tempfile.mkdtemp(prefix="staged-") + self.live_path
        self.is_default = easyblock.set_default_module
        self.classes = ActiveMNS().det_module_symlink_paths(easyblock.cfg)
        easyblock.mod_filepath = self.path
        easyblock.set_default_module = False

    def end_module_step(self):
        """Restores the easyblock's settings, and removes the module class links that have no target yet."""
        self.easyblock.mod_filepath = self.live_path
        self.easyblock.set_default_module = self.is_default
        for name in self.classes:
            link = self.easyblock.module_generator.get_module_filepath(mod_path_suffix=name)
            if os.path.islink(link) and not os.path.exists(link):
                remove_file(link)

    def publish(self, text, as_default):
        """Does the rest of EasyBuild's module step, with this text as the modulefile."""
        generator = self.easyblock.module_generator
        write_file(self.live_path, text)
        generator.create_symlinks(self.classes)
        if as_default:
            version = self.easyblock.full_mod_name.split("/")[-1]
            generator.set_as_default(os.path.dirname(self.live_path), version, mod_symlink_paths=self.classes)
        self.easyblock.invalidate_module_caches(generator.get_modules_path())
        self.easyblock.modules_tool.update()


def pre_build_and_install_loop_hook(easyconfigs):
    """Notes which modules this run builds, and stops the run if modproof is not found.

    This happens before --rebuild has removed anything.
    """
    _still_to_build[:] = [easyconfig["short_mod_name"] for easyconfig in easyconfigs]
    program = _command()[0]
    if not shutil.which(program, path=ORIG_OS_ENVIRON.get("PATH")):
        raise EasyBuildError("cannot run %s; set MODPROOF_CHECK", program)


def pre_ready_hook(easyblock):
    """Saves the old modulefile under --module-only, so that it can be put back if the new one fails."""
    if build_option("module_only") and os.path.exists(easyblock.mod_filepath):
        _earlier_texts[easyblock.mod_filepath] = read_file(easyblock.mod_filepath)


def pre_module_hook(easyblock):
    """Redirects the modulefile to a temporary folder. A dry run writes no modulefile."""
    if easyblock.short_mod_name in _still_to_build:
        _still_to_build.remove(easyblock.short_mod_name)
    if not easyblock.dry_run:
        _staged[easyblock] = _StagedModule(easyblock)


def post_module_hook(easyblock):
    """Ends the redirection, and checks the module if no later hook will do so."""
    if easyblock in _staged:
        _staged[easyblock].end_module_step()
    is_the_last_step = easyblock.cfg["stop"] == "module" or easyblock.skip_step("permissions", False)
    if is_the_last_step and not _HAS_A_LAST_HOOK:
        _check_and_publish(easyblock)


def post_permissions_hook(easyblock):
    """Checks the module if no later hook will do so."""
    if not _HAS_A_LAST_HOOK:
        _check_and_publish(easyblock)


def pre_package_hook(easyblock):
    """Checks and publishes the module before it is packaged, because a package includes the modulefile."""
    if build_option("package"):
        _check_and_publish(easyblock)


def pre_testcases_hook(easyblock):
    """Checks and publishes the module before the test cases run, because they load it."""
    _check_and_publish(easyblock)


if _HAS_A_LAST_HOOK:  # An older EasyBuild refuses a file with a hook that it does not know.

    def post_easyblock_hook(easyblock):
        """Checks the module at the end of its install."""
        _check_and_publish(easyblock)


def _check_and_publish(easyblock):
    """Publishes a staged module if it passes. If not, restores any old modulefile and fails the install."""
    staged = _staged.pop(easyblock, None)
    if staged is None or not os.path.exists(staged.path):  # The ModuleRC easyblock writes no modulefile.
        return
    try:
        _require_a_pass(staged.path, easyblock.full_mod_name)
    except EasyBuildError:
        if staged.live_path in _earlier_texts:
            staged.publish(_earlier_texts[staged.live_path], as_default=False)
        raise
    staged.publish(read_file(staged.path), as_default=staged.is_default)


def _require_a_pass(modulefile, name):
    """Checks the module and its dependents, and raises EasyBuildError if the module must not be published."""
    done = _run_check(modulefile)
    print_msg("modproof:\n%s", done.stdout)
    if done.returncode in (0, _WARNING):
        return
    if done.returncode == _FAILURE and _still_to_build and _others_only_wait_for_this_run(modulefile):
        print_msg("modproof: the modules above are checked again once this run has built their dependencies")
        return
    message = "%s did not pass modproof (exit code %d), so its module was not published"
    print_msg(message, name, done.returncode)
    raise EasyBuildError(message, name, done.returncode)


def _others_only_wait_for_this_run(modulefile):
    """Returns whether every fault is a missing dependency that this eb run has yet to build."""
    report = os.path.join(tempfile.mkdtemp(), "report.json")
    _run_check(modulefile, "--format", "json", "--output", report)
    try:
        (node,) = json.loads(read_file(report))["nodes"]
    except ValueError:
        return False
    for result in node["results"]:
        if result["status"] not in ("fail", "error"):
            continue
        missing = result["evidence"].get("missing_modules")
        is_awaited = bool(missing) and all(name in _still_to_build for name in missing)
        if result["cause"] != "dependency-missing" or not is_awaited:
            return False
    return True


def _command():
    return shlex.split(ORIG_OS_ENVIRON.get("MODPROOF_CHECK") or "modproof check")


def _run_check(modulefile, *options):
    """Runs the check in the environment that eb started with, because eb changes MODULEPATH."""
    command = _command()
    try:
        return subprocess.run(
            [*command, *options, "--dependents", modulefile],
            env=ORIG_OS_ENVIRON,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise EasyBuildError("cannot run %s: %s; set MODPROOF_CHECK", command[0], error.strerror) from None
