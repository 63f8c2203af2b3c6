"""Paths that never answer, as on a lost NFS server: no signal handler runs, and only a kill ends the wait."""

from lab.stacks import cc

_SOURCE = """
#define _GNU_SOURCE
#define chdir declared_chdir  /* Ours has another type. */
#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#undef chdir
static void wait_on(const char *path) {
    sigset_t all;
    sigfillset(&all);
    if (strstr(path, HUNG)) for (sigprocmask(SIG_BLOCK, &all, 0);;) pause();
}
#define NEXT(call) ((long (*)())dlsym(RTLD_NEXT, #call))
#define BY_PATH(call) long call(const char *path, long a, long b) { \\
    wait_on(path); return NEXT(call)(path, a, b); }
#define IN_FOLDER(call) long call(long folder, const char *path, long a, long b) { \\
    wait_on(path); return NEXT(call)(folder, path, a, b); }
BY_PATH(stat64) BY_PATH(lstat64) BY_PATH(open64) BY_PATH(opendir) BY_PATH(chdir)
IN_FOLDER(fstatat64) IN_FOLDER(openat64)
"""


def hanging(place, word="Hung"):
    """Returns environment variables that make every access to a path that contains `word` hang."""
    library = cc(place / "hangs.so", _SOURCE, "-shared", "-fPIC", f'-DHUNG="{word}"')
    return {"LD_PRELOAD": str(library)}
