"""Takes files away from real installs, for one command only."""

import shlex
import tempfile


def without(place, files):
    """Returns a command prefix under which these files are gone. `files` maps a folder to globs in it.

    A glob that starts with > empties its files instead. If they were gone, the OS's own would be used.
    """
    lines = []
    for root, globs in files.items():
        layers = tempfile.mkdtemp(dir=place)
        lines.append(f"mkdir {layers}/upper {layers}/work")
        lines.append(
            f"mount -t overlay -o lowerdir={root},upperdir={layers}/upper,workdir={layers}/work lost {root}"
        )
        lines.append(f"cd {shlex.quote(str(root))}")
        lines += [f"truncate -s 0 {glob[1:]}" if glob[0] == ">" else f"rm -rf {glob}" for glob in globs]
    return ["unshare", "--mount", "sh", "-ec", "\n".join([*lines, 'cd /; exec "$@"']), "-"]
