"""Valid input for each parser, which the property tests then damage.

The text from Lmod, Slurm and the loader is their real output, shortened and with other paths.
"""

LMOD_AVAIL = """\
z(@zlib/1.3)
/apps/modules:
A/
A/1
B/
B/1
zlib/
zlib/1.3
"""

LMOD_SHELL_CODE = r"""EBROOTZLIB=/apps/zlib\ 1.3;
export EBROOTZLIB;
LOADEDMODULES=zlib/1.3;
export LOADEDMODULES;
__LMOD_REF_COUNT_PATH=/apps/zlib/1.3/bin:1\;/usr/bin:1\;/bin:1;
export __LMOD_REF_COUNT_PATH;
PATH=/apps/zlib/1.3/bin:/usr/bin:/bin;
export PATH;
"""

SINFO = """\
ra4-2|idle|gpu_p*|1:00:00|gpu:A100:1|A100|A100|none
ra7-2|idle|gpu_p*|1:00:00|gpu:H100:1|H100|H100|none
ra8-3|drained|gpu_p*|1:00:00|gpu:H100:1|H100|H100|modproof: gpu-error: bad | fan
"""

# The allocation is constructed.
SCONTROL = """\
NodeName=ra8-3 Arch=x86_64 CoresPerSocket=1
   Gres=gpu:H100:4
   GresDrain=N/A
   GresUsed=gpu:H100:3(IDX:0,2-3)
"""

# The two faults are constructed.
LOADER_TRACE = """\
/apps/bin/tool: /lib/x86_64-linux-gnu/libc.so.6: version `GLIBC_2.38' not found (required by /apps/bin/tool)
\tlinux-vdso.so.1 (0x00007fafd59fa000)
\tlibgone.so.1 => not found
\tlibc.so.6 => /lib/x86_64-linux-gnu/libc.so.6 (0x00007fafd57b2000)
\t/lib64/ld-linux-x86-64.so.2 (0x00007fafd59fc000)
"""

# From EasyBuild's zlib-1.3.1.eb.
EASYCONFIG = """\
name = 'zlib'
version = '1.3.1'

sanity_check_paths = {
    'files': ['include/zconf.h', 'include/zlib.h', 'lib/libz.a',
              'lib/libz.%s' % SHLIB_EXT],
    'dirs': [],
}
"""

# The rest is constructed. The modulefiles are in the form that EasyBuild writes.
MODULEFILES = [
    """\
help([==[
zlib is a compression library.
]==])
whatis([==[Homepage: https://www.zlib.net/]==])
local root = "/apps/software/zlib/1.3.1-GCCcore-13.3.0"
conflict("zlib")
if not ( isloaded("GCCcore/13.3.0") ) then
    load("GCCcore/13.3.0")
end
prepend_path("LD_LIBRARY_PATH", pathJoin(root, "lib"))
""",
    """\
#%Module
proc ModulesHelp { } {
    puts stderr {zlib is a compression library.}
}
set root /apps/software/zlib/1.3.1-GCCcore-13.3.0
if { ![ is-loaded GCCcore/13.3.0 ] } {
    module load GCCcore/13.3.0
}
prepend-path LD_LIBRARY_PATH $root/lib
""",
]

RC_FILES = ['#%Module\nset ModulesVersion "1.3"\n', 'module_version("zlib/1.3", "default")\n']

MODPROBE = """\
# Lets users profile.
options nvidia NVreg_RestrictProfilingToAdminUsers=0
options nvidia-current NVreg_RegistryDwords="RmProfilingAdminOnly=0x1"
"""

SHELL_REPORT = "\0modproof\0".join(
    [
        "hello\n",
        "0\0LOADEDMODULES=zlib/1.3\0PATH=/bin\0PWD=/\0",
        'A=declare -- A="1"\n\0',
        "f () { :; }\n",
        "",
    ]
)
