"""Which of the caller's variables belong to a stack that it has set up."""

from modproof.observe.modules.site_variables import variables_of_the_stack

LOGIN = {"PATH": "/usr/bin", "MODULEPATH": "/apps/modules"}
CALLER = {
    "HOME": "/cvmfs",
    "PWD": "/cvmfs/stack",
    "PATH": "/root/bin:/cvmfs/stack/compat/usr/bin:/usr/sbin:/usr/bin",
    "LD_LIBRARY_PATH": "/cvmfs/stack/lib",
    "MODULEPATH": "/cvmfs/stack/modules:/apps/modules",
    "EESSI_PREFIX": "/cvmfs/stack",
    "EESSI_VERSION": "2023.06",
    "EESSI_TOKEN": "b7f2c9e1",
    "EESSI_MIRROR": "https://me:b7f2c9e1@server/",
    "EDITOR": "vi",
    "EMPTY": "",
}
OF_THE_STACK = {"EESSI_PREFIX": "/cvmfs/stack", "EESSI_VERSION": "2023.06"}


def test_only_the_stacks_variables_and_programs_are_kept():
    assert variables_of_the_stack(CALLER, LOGIN, with_path=False) == OF_THE_STACK
    path = "/cvmfs/stack/compat/usr/bin:/usr/bin"
    assert variables_of_the_stack(CALLER, LOGIN, with_path=True) == {**OF_THE_STACK, "PATH": path}


def test_nothing_is_kept_if_a_login_has_the_same_trees():
    assert variables_of_the_stack({**CALLER, "MODULEPATH": "/apps/modules"}, LOGIN, with_path=True) == {}
