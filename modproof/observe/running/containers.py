"""Makes the trials that start a container module's images. It uses local files only, and pulls nothing."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping

from modproof.observe.running.own_files import OwnFiles
from modproof.observe.running.trial import DOES_NOT_APPLY, Trial
from modproof.results.check_ids import Check

_STARTED = "the image starts"
# Set-uid helpers do not work in the sandbox, so the script starts the image in a user namespace.
# If that fails, it builds and starts a control image, which has only the node's shell. If the control fails
# too, nothing is known about the module's image.
# An image may have no shell, but every image has the folder /.singularity.d.
_SCRIPT = """\
{runtime} --silent exec --userns {image} /bin/sh -c 'echo {started}' 2>log && exit
grep -q 'stat /bin/sh: no such file' log &&
    ! {runtime} exec --userns {image} /.singularity.d 2>&1 | grep -q 'stat .*: no such file' &&
    echo 'the image has no shell' && exit {does_not_apply}
mkdir control && cp --parents /bin/sh $(ldd /bin/sh | grep -o '/\\S*') control &&
    {runtime} build control.sif control &>/dev/null &&
    {runtime} exec --userns control.sif /bin/sh -c : &>/dev/null &&
    cat log >&2 && exit 1
echo 'its runtime cannot start any image inside the sandbox'
exit {does_not_apply}"""


def container_trials(wrapped: Mapping[str, str], files: OwnFiles) -> list[Trial]:
    """Returns a trial for each image that the module runs or names in a variable.

    `wrapped` gives the runtime for each image that a script or a shell function starts.
    """
    runtimes = dict(wrapped)
    if usual := files.on_path("apptainer", "singularity"):
        for value in files.footprint.settings.values():
            if value.endswith(".sif"):
                runtimes.setdefault(value, usual)
    trials = []
    for image, runtime in runtimes.items():
        if os.path.isabs(image) and os.path.exists(image):
            command = _SCRIPT.format(
                runtime=shlex.quote(runtime),
                image=shlex.quote(image),
                started=_STARTED,
                does_not_apply=DOES_NOT_APPLY,
            )
            trials.append(Trial(Check.CONTAINER_IMAGES, f"the image {image}", command, answer=_STARTED))
    return trials
