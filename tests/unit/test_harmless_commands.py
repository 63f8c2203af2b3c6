import pytest

from modproof.observe.running.harmless_commands import is_harmless


@pytest.mark.parametrize(
    "command",
    [
        "gmx --version",
        "samtools view --help",
        "bwa 2>&1 | grep 'Usage: bwa'",
        "OMP_NUM_THREADS=1 tool -h | grep -q a || true",
        "python -s -c 'import a.b; from c import d; print(d.__version__)'",
        "python -m pip --version",
        "java -jar $EBROOTPICARD/picard.jar -h",
        "Rscript -e 'library(sf)'",
        "perl -MBio::Seq -e 1",
        "mpirun --version",
        "julia -e 'using Plots'",
        "tool --help >/dev/null",
    ],
)
def test_help_versions_and_imports_are_harmless(command):
    assert is_harmless(command)


@pytest.mark.parametrize(
    "command",
    [
        "mpirun -n 2 tool --help",
        "mpirun tool --help",
        "rm data -v",
        "cd /build && tool --help",
        "tool --help > help.txt",
        "tool --help & tool run",
        "tool --help; tool run",
        "tool $(rm a) --help",
        "tool --help\ntool run",
        "tool download-db",
        "tool",
        "make install help",
        "tool run -v",
        "python -c 'import a; a.test()'",
        "python -m pytest",
        "Rscript -e 'install.packages(1)'",
        "perl -e 'unlink 1'",
        "bash -c 'tool run' --help",
        "tool 'unclosed",
        "",
    ],
)
def test_anything_else_is_not(command):
    assert not is_harmless(command)
