"""python -m modproof"""

import os
import sys

# `python -m` puts the working folder first on the path, where a stray pytest.py could set the verdict.
if sys.path[0] in ("", os.readlink("/proc/self/cwd")):
    del sys.path[0]

from modproof.cli.main import main

main()
