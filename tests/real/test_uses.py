"""Each use in inventory/uses.yaml passes on the real package, and fails when that has lost a file."""

from collections import defaultdict

import pytest
from lab import component, put
from lab.losses import without
from lab.stacks import Stack

from modproof.config import inventory
from modproof.results.check_ids import DEEP_CHECKS

SITE = "lib/python3.*/site-packages"
SYSTEM_LIBRARIES = "/usr/lib/x86_64-linux-gnu"
# For each use: its module, a file that it needs, and a word that the failure must contain. None of
# these files decides whether the use is chosen.
LOSSES = {
    "Python": ("software", "lib/python3.12/sqlite3/dbapi2.py", "sqlite3.dbapi2"),
    "Python's standard library": ("software", "lib/python3.12/lib-dynload/_ctypes.*", "_ctypes"),
    "Perl": ("software", "lib/perl5/*/core_perl/auto/POSIX/POSIX.so", "POSIX"),
    "R": ("software", "lib/R/library/stats/libs/stats.so", "stats"),
    "Java": ("software", "lib/jvm/lib/tzdb.dat", "tzdb"),
    "Julia": ("applications", "lib/julia/libblastrampoline.so*", "libblastrampoline"),
    "Octave": ("applications", "share/octave/*/m/statistics/mean.m", "mean"),
    "Go": ("software", "go/pkg/tool/*/link", "link"),
    "Rust": ("software", "lib/rustlib/*/lib/libcore-*", "core"),
    "Node.js": ("software", "lib/libnode.so*", "libnode"),
    "Ruby": ("software", "lib/ruby/*/digest.rb", "Digest"),
    "Lua": ("software", ">lib/libreadline.so.8.*", "readline"),
    "Tcl": ("software", "lib/tcl8.6/clock.tcl", "clock"),
    "OpenMP": ("software", "lib/gcc/*/*/include/omp.h", "omp.h"),
    "BLAS": ("frameworks", "lib/libmkl_sequential.so*", "libmkl_sequential"),
    "LAPACK": ("frameworks", "lib/libmkl_intel_lp64.so*", "libmkl"),
    "FFTW": ("software", "lib/libfftw3.so.3*", "fftw3"),
    "GSL": ("software", "include/gsl/gsl_sf_result.h", "gsl_sf_result.h"),
    "Boost": ("software", "include/boost/program_options/option.hpp", "option.hpp"),
    "HDF5": ("software", "bin/h5repack", "h5repack"),
    "netCDF": ("software", "lib/libhdf5_hl.so*", "libhdf5_hl"),
    "netCDF-Fortran": ("software", "lib/libnetcdff.so.*", "netcdff"),
    "numpy": ("software", f"{SITE}/numpy/fft/_pocketfft_umath*", "_pocketfft"),
    "SciPy": ("software", f"{SITE}/scipy/integrate/_quadpack.*", "_quadpack"),
    "pandas": ("software", f"{SITE}/pandas/_libs/groupby.*.so", "groupby"),
    "matplotlib": ("software", f"{SITE}/matplotlib/backends/_backend_agg*", "_backend_agg"),
    "h5py": ("software", f"{SITE}/h5py/h5z.*.so", "h5z"),
    "mpi4py": ("software", "lib/libmpi.so*", "libmpi"),
    "mpi4py on two ranks": ("software", f"{SITE}/mpi4py/MPI.*.so", "MPI"),
    "JAX": ("software", f"{SITE}/jax/_src/lax/convolution.py", "convolution"),
    "PyTorch": ("frameworks", f"{SITE}/torch/nn/functional.py", "functional"),
    "TensorFlow": ("frameworks", f"{SITE}/tensorflow/python/ops/gen_nn_ops.py", "gen_nn_ops"),
    "CMake": ("software", "share/cmake-*/Modules/CheckTypeSize.c.in", "CheckTypeSize"),
    "git": ("software", ">lib/libpcre2-8.so.0.*", "pcre2"),
    "FFmpeg": ("software", "lib/libswresample.so*", "libswresample"),
    "GROMACS": ("applications", "share/gromacs/top/spc216.gro", "spc216"),
    "GDAL": ("software", "share/proj/proj.db", "proj"),
    "SAMtools": ("debian", "libhts.so*", "libhts"),
    "Subversion": ("debian", "libsvn_fs_fs-1.so*", "libsvn_fs_fs"),
}
# Other packages need what these lose, so they lose it in a run of their own.
SHARED = {"mpi4py", "Python's standard library", "Lua", "git", "numpy", "netCDF", "BLAS", "LAPACK"}
CERTIFICATES = ("ssl/cacert.pem", "ssl/cert.pem", "lib/jvm/lib/security/cacerts")
ONLY_THE_USES = [
    word
    for check in {*DEEP_CHECKS, "paths", "programs", "module-contents", "gpu-code"}
    - {"deep-fence", "known-answer", "tls-certificates"}
    for word in ("--skip", check)
]


@pytest.fixture(scope="module")
def real(shared_place):
    stack = Stack(shared_place / "apps")
    for name in ("software", "applications", "frameworks"):
        root = component(name)
        lines = [f'setenv("{name.upper()}_ROOT", "{root}")', f'prepend_path("PATH", "{root}/bin")']
        stack.file(f"{name}/1", *lines, f'setenv("OCTAVE_HOME", "{root}")' * (name == "applications"))
    root = stack.add("debian/1")
    for name in ("samtools", "svn", "svnadmin"):
        (root / "bin" / name).symlink_to(f"/usr/bin/{name}")
    return stack


def losing(place, globs_by_module):
    roots = {name: SYSTEM_LIBRARIES if name == "debian" else component(name) for name in globs_by_module}
    return without(place, {roots[name]: globs for name, globs in globs_by_module.items()})


def test_every_use_is_tested():
    assert LOSSES.keys() == inventory.uses()["known-answer"].keys()


def test_each_use_passes_on_the_healthy_package(real):
    found = real.check("--deep", *ONLY_THE_USES, timeout=280)
    assert found.faults == {}
    for name, (module, _, _) in LOSSES.items():
        evidence = found.one("known-answer", f"{module}/1")["evidence"]
        script = inventory.uses()["known-answer"][name].run.strip()
        assert any(script in command for command in evidence["ran"]), (name, evidence.get("not_judged"))
    assert found.one("tls-certificates", "software/1")["evidence"]["passed"] == 4


@pytest.mark.parametrize("names", [LOSSES.keys() - SHARED, SHARED], ids=["own", "shared"])
def test_each_use_fails_when_its_package_has_lost_a_file(real, place, names):
    globs = defaultdict(list, {} if names != SHARED else {"software": list(CERTIFICATES)})
    for name in names:
        globs[LOSSES[name][0]].append(LOSSES[name][1])
    modules = [f"{name}/1" for name in globs]
    found = real.check("--deep", *ONLY_THE_USES, *modules, inside=losing(place, globs), timeout=280)
    missed = {}
    for name in names:
        module, _, word = LOSSES[name]
        said = found.one("known-answer", f"{module}/1")["evidence"]["failed"].get(name, "it did not fail")
        if word not in said:
            missed[name] = said
    assert not missed, "\n".join(map(str, missed.items()))
    assert {result["status"] for result in found.where(check="known-answer")} == {"fail"}
    if names == SHARED:
        clients = found.one("tls-certificates", "software/1")["evidence"]["failed"]
        assert clients.keys() == inventory.uses()["tls-certificates"].keys()
        assert all("certificate" in said or "trust" in said for said in clients.values()), clients


def test_a_wrong_answer_fails_and_the_name_of_the_module_does_not_matter(stack):
    put(stack.add("Scripting/1") / "bin/lua", "#!/bin/sh\necho 41\n", 0o755)
    stack.add("Lua/1")
    (stack.top / "software/Lua/1/bin/lua").rename(stack.top / "software/Lua/1/bin/moon")
    found = stack.check("--deep")
    assert found.faults == {"Scripting/1": "fail use-failed"}
    assert found.one("known-answer")["message"].startswith("Lua printed '41', and the right answer is '42'")


def test_real_frameworks_that_are_built_for_the_cpu_are_no_fault_on_a_gpu_node(real, machine):
    only_the_gpu = [word if word != "gpu-use" else "known-answer" for word in ONLY_THE_USES]
    found = real.check("--deep", *only_the_gpu, "software/1", "frameworks/1", inside=machine.enter)
    reasons = {
        name: why
        for each in found.where(check="gpu-use")
        for name, why in each["evidence"]["not_judged"].items()
    }
    assert reasons == {
        f"{name} on the A100": "it is not built for CUDA" for name in ("JAX", "PyTorch", "TensorFlow")
    }
