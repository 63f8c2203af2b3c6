"""--exclude, --skip and their keys in the site file."""

import shutil

import pytest
from lab import put
from lab.command import modproof
from lab.stacks import CUDA


def text_of(stack, *args, **site):
    return modproof("check", "--site", stack.site(**site), *args)


@pytest.mark.parametrize(
    ("args", "site", "reason"),
    [
        (["--exclude", "Old/*"], {}, "left out by --exclude Old/*"),
        (["--exclude", "Old"], {}, "left out by --exclude Old"),
        ([], {"modules": {"Old/1": {"skip": "it takes a licence"}}}, "it takes a licence"),
    ],
)
def test_a_module_is_skipped_and_the_report_says_so(stack, place, args, site, reason):
    stack.add("App/1")
    mark = put(place / "mark", mode=0o666)
    shutil.rmtree(
        stack.add("Old/1", f'if mode() == "load" then execute{{cmd="echo >{mark}", modeA={{"load"}}}} end')
    )
    node = stack.check(*args, site=site)
    assert (node["exit"], node["complete"], mark.read_text()) == (0, True, "")
    (result,) = node.where(module="Old/1")
    assert (result["status"], result["cause"], result["message"]) == ("n/a", "skipped", reason)
    text = text_of(stack, *args, **site).stdout
    assert "1 of 2 modules working" in text and f"skipped: Old/1: {reason}" in text
    assert stack.check()["exit"] == 2 and mark.read_text()


def test_skipping_every_module_is_no_pass(stack):
    stack.add("App/1")
    assert stack.check("--exclude", "*")["exit"] == 3


def test_a_glob_that_excludes_nothing_is_named(stack):
    stack.add("App/1")
    assert "--exclude Ap/* matches no module" in text_of(stack, "--exclude", "Ap/*").stdout


def test_what_needs_a_broken_module_that_is_skipped_is_not_called_working(stack):
    stack.add("Old/1", "error('no')")
    stack.add("App/1", needs=["Old/1"])
    stack.add("Sound/1")
    assert "1 of 3 modules working" in text_of(stack, "--exclude", "Old/*").stdout


def test_a_check_is_skipped_and_the_summary_claims_less(stack):
    put(stack.add("App/1") / "bin/app", "#!/no/such/shell\n", 0o755)
    assert stack.check()["exit"] == 2
    for args, site in ((["--skip", "programs"], {}), ([], {"skip_checks": ["programs"]})):
        node = stack.check(*args, site=site)
        assert (node["exit"], node["complete"]) == (0, True)
        assert node.says("programs", "App/1") == ("n/a", "skipped")
    text = text_of(stack, "--skip", "programs").stdout
    assert "1 only load)" in text and "checks left out: programs" in text


def test_a_sites_check_is_skipped(stack, place):
    stack.add("App/1")
    put(place / "own/quota.py", "def test_quota():\n    assert False\n")
    assert stack.check("--checks", place / "own", "--skip", "quota").says("quota") == ("n/a", "skipped")


@pytest.mark.parametrize(
    ("name", "says"), [("load", "cannot be skipped"), ("progams", "the nearest is 'programs'")]
)
def test_a_check_that_cannot_be_skipped_is_refused(stack, name, says):
    done = text_of(stack, "--skip", name)
    assert done.returncode == 3 and says in done.stderr


def test_the_gpu_is_not_used_when_the_kernel_is_skipped(stack, machine):
    stack.cuda()
    node = stack.check("--skip", "kernel", inside=machine.enter)
    assert node["exit"] == 0 and node.says("profile", CUDA) == ("n/a", "skipped")
    assert machine.log("launches") == machine.log("profiles") == []


def test_a_stored_fault_stays_open_if_an_option_skips_it_and_ends_if_the_site_file_does(stack, place):
    stack.add("App/1")
    shutil.rmtree(stack.add("Old/1"))
    store = ("--store", place / "store")
    stack.check(*store)
    stack.check(*store, "--exclude", "Old/*")
    assert modproof("report", *store, "--site", stack.site()).returncode == 2
    skipping = {"modules": {"Old/*": {"skip": "retired"}}}
    stack.check(*store, site=skipping)
    done = modproof("report", *store, "--site", stack.site(**skipping))
    assert done.returncode == 0 and "mended" not in done.stdout
