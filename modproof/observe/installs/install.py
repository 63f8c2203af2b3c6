"""The facts about what is on disk behind one loaded module.

The store keeps these dataclasses by the names of their fields, so the fields cannot be renamed.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from modproof.observe.gaps import Gap
from modproof.observe.installs.easybuild.sanity_records import SanityRecord
from modproof.observe.installs.fingerprints import Fingerprint
from modproof.observe.installs.software.programs import FileProblem
from modproof.observe.installs.software.references import References
from modproof.observe.installs.toolkits.toolkit_files import ToolkitFiles
from modproof.results.gpu_code import Component


@dataclass(frozen=True)
class Commands:
    """The files in a module's PATH folders, for a later run to compare with."""

    BY_PIP = "pip"  # The value of `File.package` for each file that one of pip's RECORD files lists.

    folders: tuple[str, ...] = ()
    files: str = ""  # As `packed` writes them. They include `References.files`.
    sample: str = ""  # A few other files of the install, in the same form.
    # The names of the requested packages that are not from pip. Their files have these names in
    # `File.package`.
    packages: tuple[str, ...] = ()
    flawed: tuple[str, ...] = ()  # The files that were examined, and cannot start.
    installation: str = ""  # See `last_installation`.
    is_conda: bool = False
    distributions: str = ""  # See `python_distributions`. Joined by spaces.


@dataclass(frozen=True)
class Install:
    """What is on disk behind a module, and what is wrong with it."""

    root: str | None = None  # As the module names it.
    root_gap: Gap | None = None
    real_root: str | None = None  # With links followed.
    roots: tuple[str, ...] = ()  # The folders of the module's own software, with links followed.
    links: dict[str, str] = field(default_factory=dict)  # The real path of each folder behind a link.
    real_modulefile: str = ""
    modulefile_is_a_link: bool = False
    is_local: bool = False  # Each node has its own copy of the install.
    # Folders outside the install that its files use, and that no dependency adds.
    borrowed: tuple[str, ...] = ()
    system_libraries: tuple[str, ...] = ()  # The names of the libraries that it takes from the OS.
    # The libraries that its extensions need, and that no search path holds.
    not_in_the_os: tuple[str, ...] = ()
    path_gaps: tuple[Gap, ...] = ()
    emptied_path: tuple[str, ...] = ()  # PATH folders with no program, in an install that has libraries.
    programs: int = 0
    # How many of `programs` were installed as dependencies, according to a manifest.
    programs_of_dependencies: int = 0
    main_binary: str | None = None  # The first of the module's own binaries.
    library_count: int = 0
    sanity_paths: int = 0
    file_troubles: tuple[FileProblem, ...] = ()
    start_troubles: tuple[FileProblem, ...] = ()
    library_troubles: tuple[FileProblem, ...] = ()
    notes: tuple[FileProblem, ...] = ()  # The problems of software that was only installed as a dependency.
    moved_from: str = ""  # The former install folder. It is looked for only if something cannot start.
    # Users may run these files but not read them. That works for a binary, and fails for a script.
    unreadable_programs: tuple[str, ...] = ()
    named: References = field(default_factory=References)
    stubs: tuple[str, ...] = ()
    missing_sanity_paths: tuple[str, ...] = ()
    has_manifest: bool = False
    lost: dict[str, str] = field(default_factory=dict)  # See `Ownership.lost_from`.
    python_out_of_reach: tuple[str, ...] = ()
    toolkit: ToolkitFiles | None = None
    has_cuda_tools: bool = False
    component_troubles: tuple[FileProblem, ...] = ()
    benchmarks: tuple[str, ...] = ()
    gpu_code: tuple[Component, ...] = ()
    compat_driver: str | None = None  # The version of a forward-compatibility libcuda that it brings.

    # These fields are filled in only with a store.
    commands: Commands = field(default_factory=Commands)
    packed_log: SanityRecord | None = None
    stamp: Fingerprint = field(default_factory=Fingerprint)
    reused: bool = False

    @property
    def own_programs(self) -> int:
        """The number of programs that were examined, which excludes those of dependencies."""
        return self.programs - self.programs_of_dependencies

    @property
    def all_programs_broken(self) -> bool:
        """Whether the module has programs, and none of them can start."""
        return 0 < self.own_programs <= len(self.file_troubles) + len(self.start_troubles)

    @property
    def troubles(self) -> tuple[FileProblem, ...]:
        """All problems of the module's own programs and libraries, and of what its functions start."""
        return (*self.file_troubles, *self.start_troubles, *self.library_troubles, *self.named.troubles)

    @property
    def is_broken(self) -> bool:
        """Whether some of the module's own software is known not to work."""
        has_lost_something = self.lost or self.missing_sanity_paths or (self.path_gaps and not self.programs)
        return bool(has_lost_something) or any(problem.is_fatal for problem in self.troubles)

    @property
    def has_something_to_check(self) -> bool:
        """Whether any program, library, folder or other file of the module was found."""
        return bool(self.programs or self.library_count or self.named.found or self.roots)

    def real_path(self, path: str) -> str:
        """Returns the path of a file of the install, with the links to its folders followed."""
        for folder, real in self.links.items():
            if path.startswith(f"{folder}/"):
                return real + path.removeprefix(folder)
        return path
