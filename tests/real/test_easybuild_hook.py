"""contrib/easybuild_hook.py and the manual's staging recipe, under real EasyBuild."""

import os
import subprocess
from pathlib import Path

import pytest
from lab import LMOD, REPOSITORY, component, put
from lab.command import MODPROOF
from lab.manual import blocks
from lab.stacks import easybuild

RECIPE = """easyblock = 'Binary'
name = '{name}'
version = '1.0'
homepage = description = 'none'
toolchain = SYSTEM
sources = ['{name}']
prepend_to_path = ['']
postinstallcmds = ['chmod 755 %(installdir)s/{name}']
sanity_check_paths = {{'files': ['{name}'], 'dirs': []}}
"""
GOOD, BAD = "#!/bin/sh\n", "#!/no/such/shell\n"


def recipe(top, name, script, more=""):
    put(top / "sources" / name, script)
    return put(top / f"{name}-1.0.eb", RECIPE.format(name=name) + more)


def install(top, *args, check=f"{MODPROOF} check", tree="all"):
    env = {"MODPROOF_CHECK": check, "MODULEPATH": f"{top}/modules/{tree}"}
    hook = f"--hooks={REPOSITORY}/contrib/easybuild_hook.py"
    return easybuild(top, *args, hook, f"--sourcepath={top}/sources", env=env)


def published(top):
    """The files of the module trees, apart from EasyBuild's own backups."""
    tree = top / "modules"
    return {
        str(path.relative_to(tree)) for path in tree.rglob("*") if not (path.is_dir() or ".bak_" in path.name)
    }


def test_a_bad_install_fails_each_time_and_is_never_live(place):
    watcher = f'#!/bin/sh\nfind {place}/modules -path "*/bad/*" >>{place}/seen\nexec {MODPROOF} check "$@"\n'
    check = str(put(place / "check", watcher, 0o755))
    words = (recipe(place, "good", GOOD), recipe(place, "bad", BAD), "--set-default-module")
    for _ in range(2):
        with pytest.raises(AssertionError, match=r"(?s)interpreter-missing.*bad/1.0 did not pass modproof"):
            install(place, *words, check=check)
        assert published(place) == {
            f"{tree}/good/{leaf}" for tree in ("all", "base") for leaf in ("1.0.lua", "default")
        }
    assert (place / "seen").read_text() == ""
    assert os.readlink(place / "modules/base/good/1.0.lua") == f"{place}/modules/all/good/1.0.lua"


def test_a_rebuild_is_checked_with_what_needs_it(place):
    put(place / "modules/all/user/1.lua", 'depends_on("tool/1.0")')
    put(place / "modules/all/apart/1.lua", 'error("broken for years")')
    others = published(place)
    live = place / "modules/all/tool/1.0.lua"
    assert "2 of 2 modules working" in install(place, recipe(place, "tool", GOOD))
    text = live.read_text()

    with pytest.raises(AssertionError, match="cannot run /gone/modproof"):
        install(place, recipe(place, "tool", GOOD), "--rebuild", check="/gone/modproof check")
    assert live.read_text() == text
    with pytest.raises(AssertionError, match=r"did not pass modproof \(exit code 3\)"):
        changed = recipe(place, "tool", GOOD, "modextravars = {'NEW': '1'}")
        install(place, changed, "--rebuild", "--module-only", check=f"{MODPROOF} check --site /gone.yaml")
    assert live.read_text() == text
    with pytest.raises(AssertionError, match=r"(?s)interpreter-missing.*did not pass modproof"):
        install(place, recipe(place, "tool", BAD), "--rebuild")
    assert published(place) == others


def test_modules_of_one_run_may_need_each_other_in_a_hierarchy(place):
    put(place / "modules/all/Core/both/1.lua", 'depends_on("one/1.0", "two/1.0")')
    first = recipe(place, "one", GOOD, "moduleclass = 'compiler'")
    second = recipe(place, "two", GOOD, "dependencies = [('one', '1.0')]")
    scheme = "--module-naming-scheme=HierarchicalMNS"
    assert "2 of 2 modules working" in install(
        place, first, second, scheme, f"--robot={place}", tree="all/Core"
    )
    assert {"all/Core/one/1.0.lua", "all/Core/two/1.0.lua"} <= published(place)


def test_a_dependent_that_lacks_a_module_with_a_similar_name_is_not_excused(place):
    put(place / "modules/all/both/1.lua", 'depends_on("one/1.0", "two/1.0.1")')
    second = recipe(place, "two", GOOD, "dependencies = [('one', '1.0')]")
    with pytest.raises(AssertionError, match=r"one/1\.0 did not pass modproof"):
        install(place, recipe(place, "one", GOOD), second, f"--robot={place}")
    assert published(place) == {"all/both/1.lua"}


@pytest.mark.parametrize(
    ("script", "expected"), [(GOOD, {"all/tool/1.0.lua"}), (BAD, set())], ids=["good", "bad"]
)
def test_the_manuals_recipe_publishes_only_what_passes(place, script, expected):
    (commands,) = [
        each for each in blocks(REPOSITORY / "docs/reference/new-modules.md", "bash") if "mktemp" in each
    ]
    commands = commands.replace("SAMtools-1.21-GCC-13.3.0.eb", str(recipe(place, "tool", script)))
    put(place / "modules/all/user/1.lua", 'depends_on("tool/1.0")')
    env = {
        "HOME": str(place),
        "TMPDIR": str(place),
        "LANG": "C.UTF-8",
        "PATH": f"{component('easybuild')}/bin:{Path(MODPROOF).parent}:/usr/bin:/bin:/usr/sbin",
        "LMOD_CMD": LMOD,
        "MODULEPATH": f"{place}/modules/all",
        "EASYBUILD_PREFIX": str(place),
        "EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES": "1",
        "EASYBUILD_DISABLE_RPATH": "1",
        "EASYBUILD_UMASK": "022",
    }
    words = ["unshare", "--net", "bash", "-c", commands.replace("/apps/eb", str(place))]
    done = subprocess.run(words, env=env, capture_output=True, text=True, timeout=200, umask=0o027)
    assert all(path.stat().st_mode & 0o004 for path in place.glob("modules/all/**/*"))
    assert published(place) == {"all/user/1.lua", *expected}, done.stdout + done.stderr
    assert (done.returncode == 0, "interpreter-missing" in done.stdout) == (script == GOOD, script == BAD)
