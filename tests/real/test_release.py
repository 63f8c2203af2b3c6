"""Installs outside the checkout, and what contrib/ ships."""

import os
import shutil
import subprocess
import sys

import pytest
from lab import REPOSITORY, component, put
from lab.command import CRON, MODPROOF, modproof, nodes_of
from lab.manual import blocks
from lab.stacks import easybuild

from modproof import __version__


def run(*words, **more):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(shared_place):
    """Copies the working tree into a git repository, and builds its wheel and sdist."""
    source = shared_place / "source"
    ignored = shutil.ignore_patterns(".*", "__pycache__", "dist")
    shutil.copytree(REPOSITORY, source, ignore=ignored)
    identity = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Release"]):
        run("git", *words, cwd=source)
    run(sys.executable, "-m", "build", "--outdir", shared_place, source)
    return {
        "wheel": next(shared_place.glob("*.whl")),
        "sdist": next(shared_place.glob("*.tar.gz")),
        "git": f"git+file://{source}",
    }


@pytest.mark.parametrize(("kind", "python"), [("wheel", "oldest"), ("sdist", "newest"), ("git", "oldest")])
def test_an_install_does_the_main_job_for_an_ordinary_user(built, stack, machine, place, kind, python):
    prefix = place / "prefix"
    run(component(f"python-{python}") / "bin/python", "-m", "venv", prefix)
    run(prefix / "bin/pip", "install", "--no-compile", built[kind])
    assert not {"checks", "inventory", "reports"} & {
        each.name for each in prefix.glob("lib/*/site-packages/*")
    }
    stack.cuda()
    stack.add("Bad/1", "os.exit(1)")
    put(place / "checks/own.py", "def test_own(user): assert user.run('true').ok")
    machine.on_entry(f"mount --bind -o ro {prefix} {prefix}")

    def installed(*args):
        as_user = ("setpriv", "--reuid=daemon", "--regid=daemon", "--clear-groups")
        words = (*machine.enter, *as_user, prefix / "bin/modproof", *args)
        done = subprocess.run(list(map(str, words)), env=CRON, cwd="/", capture_output=True, text=True)
        assert done.stderr == ""
        return done

    done = installed("check", "--site", stack.site(), "--checks", place / "checks", "--format", "json")
    (found,) = nodes_of(done).values()
    assert (found.faults, found["user"]) == ({"Bad/1": "fail not-loaded"}, "daemon")
    assert found.says("profile") == found.says("own") == ("pass", None)
    report = put(place / "report.json", done.stdout)
    assert "verified since" in installed("docs", report).stdout
    assert "<h1>" in installed("report", report, "--format", "html").stdout
    assert "sweep" in installed("completion", "zsh").stdout


def system_python(place):
    """Provides Debian's Python, with a pip."""
    run("/usr/bin/python3", "-m", "venv", place / "gatherer")
    return {**os.environ, "PATH": f"{place}/gatherer/bin:/usr/bin:/bin"}


def test_the_manuals_offline_install_and_the_easyconfig_need_no_network(built, place):
    name, prefix = f"modproof-{__version__}", place / "prefix"
    _, gathering, installing, packing = blocks(REPOSITORY / "docs/reference/installation.md", "bash")
    run("bash", "-ec", gathering.replace(" .\n", f" {built['wheel']}"), cwd=place, env=system_python(place))
    offline = ("unshare", "--net", "bash", "-ec", installing.replace("/opt/modproof", str(prefix)))
    run(*offline, cwd=place, env=CRON)
    assert __version__ in run(prefix / "bin/modproof", "--version")
    run(
        "bash",
        "-ec",
        packing.replace("scripts/", f"{REPOSITORY}/scripts/"),
        cwd=place,
        env=system_python(place),
    )
    easybuild(place, place / f"easyconfig/{name}.eb")
    assert (place / f"software/modproof/{__version__}/share/man/man1/modproof-check.1").is_file()
    program = place / f"software/modproof/{__version__}/bin/modproof"
    assert "1 of 1 module working" in run(program, "check", "--modulepath", place / "modules/all", env=CRON)


def test_version_and_completion():
    assert modproof("--version").stdout == f"modproof {__version__}\n"
    script = modproof("completion", "bash").stdout
    asking = 'COMP_WORDS=(modproof sweep --dry); COMP_CWORD=2; _shtab_modproof; echo "${COMPREPLY[@]}"'
    assert run("bash", input=f"{script}\n{asking}") == "--dry-run\n"


def test_the_units_and_cron_lines_are_valid_and_run(stack, place):
    stack.add("App/1")
    commands = []
    for path in (REPOSITORY / "contrib").glob("modproof[-.]*"):
        text = path.read_text().replace("/opt/modproof/bin/modproof", MODPROOF)
        text = text.replace("/shared/modproof", f"{place}/store").replace("/var/www/html", str(place))
        text = text.replace("/srv/docs", str(place))
        put(place / path.name, text)
        commands += [
            line.partition(MODPROOF)[2].split(">")[0].split()
            for line in text.splitlines()
            if MODPROOF in line
        ]
    run("systemd-analyze", "verify", *place.glob("*.service"), *place.glob("*.timer"))
    assert sorted(each[0] for each in commands) == ["check", *["docs"] * 2, *["report"] * 3, *["sweep"] * 2]
    stack.check("--store", place / "store")  # In place of the nightly sweep.
    put(place / "cuda.md", "<!-- modproof:begin -->\n<!-- modproof:end -->\n")
    for words in sorted(commands):
        if words[0] == "sweep":  # Needs a cluster, and gets as far as asking for one.
            assert "name the nodes" in modproof(*words).stderr
        else:
            assert modproof(*words, env={"MODPROOF_SITE": str(stack.site())}).returncode == 0
