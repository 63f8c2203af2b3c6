"""No secret of a site file, a modulefile or a load reaches a report or the store."""

import gzip
import shutil

import pytest
from lab import put
from lab.command import check, modproof
from lab.stacks import Stack, replace

SECRET = "Zq81xw7Lp3"  # Each secret in the tests is this text and a letter of its own.


def text_in_store(store):
    return b"".join(gzip.decompress(path.read_bytes()) for path in store.rglob("*.json.gz")).decode()


def restrict_to_group(path):
    """Lets only the owner and the checking user's group read this path."""
    shutil.chown(path, group="nogroup")
    path.chmod(0o750 if path.is_dir() else 0o640)


@pytest.mark.parametrize("system", ["lmod-8.6", "modules-5"])
def test_a_private_modulefile_is_named_and_not_quoted(place, system):
    stack = Stack(place / "apps", system)
    fail, say = ("error", "puts") if stack.tcl else ("LmodError", "print")
    describe = "module_whatis" if stack.tcl else "whatis"
    stack.add("Fails/1", stack.call(fail, f"refused {SECRET}a"))
    stack.add("Typo/1", f'setenv("X" "{SECRET}b" {{')
    stack.add("Prints/1", stack.call(say, f"{SECRET}c"))
    stack.add(
        "Works/1", stack.call(describe, f"ask for {SECRET}d"), stack.call("setenv", "CODE", f"{SECRET}e")
    )
    stack.add("Needs/1", needs=["Fails/1"])
    stack.add("Open/1", stack.call(fail, "for all to see"), needs=["Works/1"])
    for name in ("Fails", "Typo", "Prints"):
        restrict_to_group(next((stack.modules / name).iterdir()))
    restrict_to_group(stack.modules / "Works")
    site = {"modules": {"Works/1": {"commands": ["sh -c 'echo bad code $CODE; false'"]}}}

    found = stack.check("--store", place / "store", site=site)
    assert SECRET not in str(found) + text_in_store(place / "store")
    assert found.says("load", "Fails/1") == ("fail", "modulefile-error")
    message = found.one("load", "Fails/1")["message"]
    assert f"{stack.modules}/Fails/1" in message and message.endswith("run: module load Fails/1")
    assert "for all to see" in found.one("load", "Open/1")["message"]
    assert found.one("commands", "Works/1")["message"].endswith("bad code ***")


def test_what_a_load_or_the_site_file_sets_is_hidden_also_by_a_quick_run(stack, place):
    root = stack.add("Prog/1", f'setenv("HF_TOKEN", "{SECRET}" .. "a")')
    replace(root / "bin/prog", '#!/bin/sh\necho "$HF_TOKEN: command not found" >&2; exit 127\n')
    stack.add("Loud/1", 'LmodError("no seat for " .. os.getenv("SITE_CODE"))')
    stack.add("Plain/1")
    long_output = "sh -c 'printf %230s x | tr \" \" -; echo $SITE_CODE; false'"
    site = {"environment": {"SITE_CODE": f"{SECRET}b"}, "modules": {"Plain/1": {"commands": [long_output]}}}
    checks = put(
        place / "checks/own.py",
        "import pytest\n@pytest.mark.modules('Prog/*')\ndef test_own(module, evidence):\n"
        "    evidence['seen'] = module.env['HF_TOKEN']\n    assert module.run('prog').ok\n",
    ).parent
    for more in ((), ("--quick",)):
        found = stack.check("--deep", "--store", place / "store", "--checks", checks, *more, site=site)
        assert SECRET[:4] not in str(found) + text_in_store(place / "store")
        assert "***: command not found" in found.one("main-program", "Prog/1")["message"]
        assert found.one("load", "Loud/1")["message"] == "no seat for ***"
    assert found.one("load", "Plain/1")["evidence"]["reused"]


def test_a_command_of_a_private_site_file_is_named_by_its_number(stack):
    stack.add("App/1")
    site = stack.site(modules={"App/1": {"commands": ["true", f"ls {SECRET}"]}})
    site.chmod(0o600)
    found = check("--site", site)
    assert SECRET not in str(found)
    assert found.one("commands", "App/1")["message"].startswith("ls (its command 2 in the private site file)")


def test_a_tight_umask_makes_a_new_output_file_private_and_not_the_store(stack, place):
    stack.add("App/1")
    page = put(place / "page", "old", 0o644)
    for output in (page, place / "new"):
        options = ("--site", stack.site(), "--store", place / "store", "--output", output)
        assert modproof("check", *options, umask=0o077).returncode == 0
    assert [path.stat().st_mode & 0o777 for path in (page, place / "new")] == [0o644, 0o600]
    assert all(path.stat().st_mode & 0o004 for path in (place / "store").rglob("*"))
