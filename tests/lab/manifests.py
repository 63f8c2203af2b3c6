"""Writes the manifests of conda, pip and Spack for files that a test has made."""

import json

from lab import put

SITE_PACKAGES = "lib/python3.11/site-packages"


def conda_package(root, name, files, *, version="1", depends=(), requested=False, with_the_prefix=()):
    paths = [
        {
            "_path": path,
            "path_type": "softlink" if (root / path).is_symlink() else "hardlink",
            "sha256": "a",
            "sha256_in_prefix": "b" if path in with_the_prefix else "a",
            "size_in_bytes": (root / path).lstat().st_size,
        }
        for path in files
    ]
    record = {"name": name, "depends": list(depends), "files": list(files), "paths_data": {"paths": paths}}
    put(root / f"conda-meta/{name}-{version}-h0_0.json", json.dumps(record))
    if requested:
        with open(root / "conda-meta/history", "a") as history:
            history.write(f"==> 2026-01-05 10:00:00 <==\n# update specs: ['conda-forge::{name} >=0.1']\n")


def pip_package(root, name, files, *, version="1", requested=True):
    """Writes the manifest of a pip package. `files` are relative to site-packages."""
    folder = root / SITE_PACKAGES
    metadata = folder / f"{name}-{version}.dist-info"
    rows = [f"{path},sha256=a,{(folder / path).resolve().stat().st_size}" for path in files]
    put(metadata / "RECORD", "\n".join([*rows, f"{metadata.name}/RECORD,,"]) + "\n")
    put(metadata / "INSTALLER", "pip\n")
    if requested:
        put(metadata / "REQUESTED")


def spack_manifest(root):
    (root / ".spack").mkdir()
    entries = {}
    for path in [root, *root.rglob("*")]:
        entries[str(path)] = {
            "mode": path.lstat().st_mode,
            **({"size": path.stat().st_size} if path.is_file() else {}),
        }
    put(root / ".spack/install_manifest.json", json.dumps(entries))
