"""Compares modproof's reader of GPU code with cuobjdump, on the same libraries.

usage: python benchmarks/gpu_code.py CUOBJDUMP LIBRARY...

It compares CPU time, with warm caches, and the architectures that each finds.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import time

from modproof.observe.installs.binaries.fatbin import read_gpu_code


def main() -> int:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    cuobjdump, *libraries = sys.argv[1:]
    ours = theirs = 0.0
    differing = 0
    for library in libraries:
        before = os.times()
        listing = subprocess.run(
            [cuobjdump, "-lelf", "-lptx", library], capture_output=True, text=True
        ).stdout
        after = os.times()
        theirs += after.children_user + after.children_system - before.children_user - before.children_system
        began = time.process_time()
        code = read_gpu_code(library)
        ours += time.process_time() - began
        listed = set(re.findall(r"\.sm_(\w+)\.(?:cubin|ptx)", listing))
        # In these names, cuobjdump omits the f that marks code for a GPU family, as in sm_100f.
        found = {target.partition("_")[2].rstrip("f") for target in code.targets} if code else set()
        if listed != found:
            differing += 1
            print(f"{library}: cuobjdump lists {sorted(listed)}, and modproof {code}")
    size = sum(map(os.path.getsize, libraries)) / 1e9
    print(
        f"{len(libraries)} libraries, {size:.1f} GB: cuobjdump {theirs:.1f} s of CPU, modproof {ours:.3f} s"
    )
    print(f"{theirs / ours:.0f} times less CPU; the architectures differ in {differing}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
