"""Constructed logs, in the shape of those that tests/real has EasyBuild write."""

import bz2
import gzip
import lzma

import pytest
from lab import put

from modproof.observe.installs.easybuild.easybuild_log import sanity_step_of
from modproof.observe.running.recorded import recorded_commands


def log(*records, folder="/old/App/1"):
    all_records = [
        "Starting sanitycheck step",
        f"Template values: installdir='{folder}'",
        *records,
        "Starting cleanup step",
    ]
    return "".join(
        f"== 2024-01-05 10:00:00,000 easyblock.py:1 INFO {record}\n" for record in all_records
    ).encode()


def paths(*files):
    return f"Using customized sanity check paths: { {'files': list(files), 'dirs': []} }"


def step_of(tmp_path, logs):
    for name, data in logs.items():
        put(tmp_path / f"App/1/easybuild/easybuild-App-1-{name}", data)
    return sanity_step_of(str(tmp_path / "App/1"))


def choices(step):
    return [path.choices for path in step.paths]


@pytest.mark.parametrize(
    ("ending", "pack"), [("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress), (".xz", lzma.compress)]
)
def test_the_step_is_found_far_from_either_end(tmp_path, ending, pack):
    filler = b"\xff compiler output\n" * 40_000
    data = filler + log(paths("a", ("b", "c"), {"arch=x": "d"}, "/build/e")) + filler
    assert choices(step_of(tmp_path, {f"20240105.100000.log{ending}": pack(data)})) == [("a",), ("b", "c")]


def test_the_newest_log_with_a_complete_step_of_this_install_counts(tmp_path):
    logs = {
        "20210101.100000.log": log(paths("oldest")),
        "20220101.100000.log": log(paths("right")) + log(paths("another build's"), folder="/old/zlib/1"),
        "20230101.100000.log": b"module only\n",
        "20240101.100000.log": log(paths("cut short"))[:-30],
        "20250101.100000.log.gz": b"damaged",
    }
    assert choices(step_of(tmp_path, logs)) == [("right",)]


def test_commands_follow_a_moved_install_and_never_use_the_build_folder(tmp_path):
    commands = ["/old/App/1/bin/app -h", "/dev/shm/build/app -h", "$BUILD/app -h", "app run\n  --all"]
    records = [f"sanity check command {command} ran successfully! (output: ok)" for command in commands]
    step = step_of(tmp_path, {"20240105.100000.log": log(*records)})
    trials, left_out = recorded_commands(step, "/new/App/1", {}, ())
    assert ([trial.command for trial in trials], left_out) == (["/new/App/1/bin/app -h"], commands[1:])
