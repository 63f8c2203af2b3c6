"""-v and --all."""

import subprocess

from lab import put
from lab.command import modproof
from lab.stacks import CUDA


def test_the_commands_of_v_repeat_the_check(stack, machine, place):
    stack.cuda()
    stack.add("App/1")
    text = modproof("check", "-v", "--site", stack.site(), inside=machine.enter).stdout
    assert "App/1: pass: load, paths, programs; looked at 1 program\n" in text, text
    commands = []
    for line in text.partition(f"\n{CUDA}: pass")[2].splitlines()[1:]:
        if not line.startswith(" "):
            break
        commands.append(line)
    script = "\n".join([f"cd {place}; module use {stack.modules}; set -e", *commands])
    assert "nvcc" in script and "ncu --clock-control none" in script
    done = subprocess.run(
        [*machine.enter, "bash", "-lc", script], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, script + done.stderr
    assert "last=93" in done.stdout and "smsp__inst_executed.sum" in done.stdout


def test_all_truncates_no_list(stack):
    root = stack.add("App/1")
    for number in range(12):
        put(root / f"bin/tool{number}", "#!/no/such/shell\n", 0o755)
        stack.add(f"User{number}/1", needs=["Gone/1"])
    short, complete = (modproof("check", "--site", stack.site(), *more).stdout for more in ([], ["--all"]))
    assert " more" in short and " more" not in complete
    assert all(f"tool{number}:" in complete and f"User{number}/1" in complete for number in range(12))
