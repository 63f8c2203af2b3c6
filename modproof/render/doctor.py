"""What `doctor` prints: one screen that a user can paste into a ticket."""

from __future__ import annotations

from modproof.base.text import one_line, some
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence, WhoActs
from modproof.results.report import NodeReport
from modproof.results.result import FAULTS, Result

_LABELS = {
    Check.YOUR_GPU: "GPU",
    Check.YOUR_LIBRARIES: "modules",
    Check.YOUR_NCU: "ncu",
    Check.YOUR_NVCC: "nvcc",
    Check.YOUR_FOLDERS: "TMPDIR",
    Check.YOUR_PROGRAM: "program",
    Check.YOUR_PROFILE: "profile",
}
_INDENT = " " * 7
_MODULES_SHOWN = 8


def lines_for(node: NodeReport) -> list[str]:
    """Returns the lines that show the user's environment, and then each problem with who must do what."""
    lines = [f"modproof {node.modproof} doctor: {node.user} on {node.node}, {node.started}", ""]
    seen = {result.check: str(result.evidence.get(Evidence.SEEN, "not seen")) for result in node.own}
    if Check.YOUR_LIBRARIES in seen:  # Reversed, since the user asked for the last modules.
        seen[Check.YOUR_LIBRARIES] = some(seen[Check.YOUR_LIBRARIES].split()[::-1], _MODULES_SHOWN)
    lines += [f"{label:<8} {one_line(seen[check], 700)}" for check, label in _LABELS.items() if check in seen]
    problems = [problem for problem in node.notable if problem.status in FAULTS]
    if problems:
        lines.append("")
    for problem in sorted(problems, key=lambda problem: FAULTS.index(problem.status)):
        lines += _entry(problem)
    for result in node.own:
        if good_nodes := result.evidence.get(Evidence.WORKS_ON):
            lines += ["", f"ncu works on {one_line(str(good_nodes), 700)}"]
            break
    return lines


def _entry(problem: Result) -> list[str]:
    heading = f"{problem.status.value.upper():<6} {problem.cause}: {one_line(problem.message)}"
    user_can_fix = problem.evidence.get(Evidence.WHO_ACTS) == WhoActs.USER
    who = "you can fix this" if user_can_fix else "the admins must act"
    return [heading, f"{_INDENT}{who}: {one_line(problem.remedy, 700)}"]
