"""Installs real software with real EasyBuild, from Debian's packages and PyPI's wheels."""

import shutil
import subprocess
import tarfile

from lab import component, put
from lab.stacks import easybuild

PYTHON = subprocess.check_output(["/usr/bin/python3", "-V"], text=True).split()[1]
SITE_PACKAGES = f"lib/python{PYTHON.rpartition('.')[0]}/site-packages"
_HEAD = """easyblock = '{}'
name = '{}'
version = '{}'
homepage = description = 'none'
toolchain = SYSTEM
"""


def _recipes(sources):
    def wheel(name):
        return next(path.name for path in sources.glob("*.whl") if path.name.lower().startswith(name))

    return {
        ("Binary", "tree", "2.1.0"): """sources = ['tree']
postinstallcmds = ['chmod +x %(installdir)s/tree']
sanity_check_paths = {'files': ['%(namelower)s'], 'dirs': []}
sanity_check_commands = ['tree --version']
""",
        ("Tarball", "jq", "1.6"): """sources = [SOURCE_TAR_GZ]
sanity_check_paths = {
    'files': ['bin/jq', 'lib/libjq.%s.1' % SHLIB_EXT] + ['share/doc/%s/copyright' % x for x in ['jq']],
    'dirs': ['share/man'],
}
sanity_check_commands = [('jq', '--version'), 'echo 1 | jq -e .']
""",
        ("Binary", "Python", PYTHON): f"""sources = ['tree']
install_cmd = '/usr/bin/python3 -m venv --copies %(installdir)s'
prepend_to_path = ['bin']
sanity_check_paths = {{'files': ['bin/python', 'bin/pip'], 'dirs': ['{SITE_PACKAGES}']}}
sanity_check_commands = ['python --version']
""",
        ("PythonPackage", "tabulate", "0.9.0"): f"""sources = ['{wheel("tabulate")}']
dependencies = [('Python', '{PYTHON}')]
sanity_check_paths = {{'files': ['bin/tabulate'], 'dirs': ['lib/python%(pyshortver)s/site-packages']}}
sanity_check_commands = ['tabulate --help']
""",
        ("PythonBundle", "pybits", "2024"): f"""dependencies = [('Python', '{PYTHON}')]
exts_list = [
    ('PyYAML', '6.0.2', {{'sources': ['{wheel("pyyaml")}'], 'modulename': 'yaml'}}),
    ('Pygments', '2.18.0', {{'sources': ['{wheel("pygments")}']}}),
    ('numpy', '1.26.4', {{'easyblock': 'PythonPackage', 'sources': ['{wheel("numpy")}']}}),
]
""",
    }


def install_with_easybuild(top):
    """Makes five installs under top/software, with their modules in top/modules/all."""
    downloads, sources = component("easybuild-sources"), top / "sources"
    shutil.copytree(downloads, sources, symlinks=True)
    debian = sources / "debian/usr"
    (debian / "bin/tree").rename(sources / "tree")
    for library in list(debian.glob("lib/*/*")):
        library.rename(debian / "lib" / library.name)
    with tarfile.open(sources / "jq-1.6.tar.gz", "w:gz") as archive:
        archive.add(debian, "jq-1.6")
    recipes = [
        put(top / "recipes" / f"{head[1]}-{head[2]}.eb", _HEAD.format(*head) + body)
        for head, body in _recipes(sources).items()
    ]
    easybuild(top, *recipes, f"--robot={top}/recipes", f"--sourcepath={sources}", "--disable-trace")
