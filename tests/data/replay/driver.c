// Stands in for NVML, libcuda and the CUDA runtime. Its state is files in /proc/driver/replay.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *text(long gpu, const char *name, char *out) {
    char path[99];
    sprintf(path, gpu ? "/proc/driver/replay/%2$ld.%1$s" : "/proc/driver/replay/%1$s", name, gpu - 1);
    FILE *file = fopen(path, "r");
    out[0] = 0;
    if (file) { if (!fgets(out, 80, file)) out[0] = 0; fclose(file); }
    return out;
}
static int number(long gpu, const char *name) { char out[80]; return atoi(text(gpu, name, out)); }
static int launches(void) {
    FILE *log = fopen("/proc/driver/replay/launches", "r");
    int lines = 0;
    for (int c; (c = fgetc(log)) != EOF;) lines += c == '\n';
    fclose(log);
    return lines;
}

// A handle is the GPU's number plus one; 100 more makes it that GPU's MIG instance.
#define GET(function, name) int nvmlDeviceGet##function(long gpu, int *out) { *out = number(gpu, name); return 0; }
int nvmlInitWithFlags(int flags) { while (number(0, "hang")) sleep(1); return number(0, "nvml-error"); }
int nvmlShutdown(void) { return 0; }
const char *nvmlErrorString(int code) { return "error"; }
int nvmlSystemGetDriverVersion(char *out) { text(0, "version", out); return 0; }
int nvmlDeviceGetCount_v2(int *out) { *out = number(0, "count"); return 0; }
int nvmlDeviceGetHandleByIndex_v2(int index, long *out) { *out = index + 1; return number(index + 1, "lost") ? 15 : 0; }
int nvmlDeviceGetPciInfo_v3(long gpu, int *out) { out[5] = gpu; return 0; }
int nvmlDeviceGetUUID(long gpu, char *out) { sprintf(out, "%s-%ld", gpu > 100 ? "MIG" : "GPU", gpu % 100 - 1); return 0; }
int nvmlDeviceGetName(long gpu, char *out) { text(gpu, "model", out); return 0; }
int nvmlDeviceGetCudaComputeCapability(long gpu, int *major, int *minor) {
    *major = number(gpu, "sm") / 10, *minor = number(gpu, "sm") % 10;
    return 0;
}
int nvmlDeviceGetComputeRunningProcesses_v3(long gpu, int *count, void *list) {
    int taken_after = number(gpu % 100, "taken-after");
    *count = number(gpu % 100, "processes") + (taken_after && launches() >= taken_after);
    return *count && !list ? 7 : 0;
}
int nvmlDeviceGetMigDeviceHandleByIndex(long gpu, int slot, long *out) { *out = gpu + 100; return 0; }
int nvmlDeviceGetGpuFabricInfo(long gpu, int *out) { out[4] = number(gpu, "fabric-status"), out[6] = number(gpu, "fabric"); return 0; }
int nvmlDeviceGetFieldValues(long gpu, int count, int *out) {
    // out[0] is the field, out[7] its status and out[8] its value. Status 3 is "not supported".
    if (out[0] == 230) out[7] = number(gpu, "old-driver") * 3, out[8] = number(gpu, "recovery");
    else out[7] = !number(gpu, "c2c-links") * 3, out[8] = number(gpu, out[0] == 170 ? "c2c-links" : "c2c-speed");
    return 0;
}
int nvmlDeviceGetTotalEccErrors(long gpu, int kind, int since, long *out) { *out = kind == 1 && since == 0 ? number(gpu, "ecc") : 77; return 0; }
int nvmlDeviceGetRemappedRows(long gpu, int *corrected, int *uncorrected, int *pending, int *failed) {
    *corrected = *uncorrected = 5, *pending = number(gpu, "remap-pending"), *failed = number(gpu, "remap-failed");
    return 0;
}
GET(ComputeMode, "exclusive") GET(MigMode, "mig") GET(MaxMigDeviceCount, "instances")
GET(CurrPcieLinkWidth, "width") GET(MaxPcieLinkWidth, "max-width")
GET(CurrPcieLinkGeneration, "generation") GET(MaxPcieLinkGeneration, "generation")

static int touch_gpu(void) {
    FILE *log = fopen("/proc/driver/replay/launches", "a");
    if (!log) return 100;  // The sandbox withholds the GPU.
    fprintf(log, "%s\n", getenv("CUDA_VISIBLE_DEVICES"));
    fclose(log);
    // The error may be limited to the first launches.
    int limit = number(0, "failing-launches");
    return limit && launches() > limit ? 0 : number(0, "cuda-error");
}
static int copy_back(int *host) { for (int i = 0; i < 32; i++) host[i] = 3 * i + (i == 7) * number(0, "wrong"); return 0; }

#define SUCCEEDS(function) int function(void) { return 0; }
int cuInit(void) { return touch_gpu(); }
int cuMemcpyDtoH_v2(int *host) { return copy_back(host); }
SUCCEEDS(cuDeviceGet) SUCCEEDS(cuDevicePrimaryCtxRetain) SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuModuleLoadData)
SUCCEEDS(cuModuleGetFunction) SUCCEEDS(cuMemAlloc_v2) SUCCEEDS(cuLaunchKernel)
int __wrap_cudaMalloc(void) { return touch_gpu(); }
int __wrap_cudaMemcpy(int *host) { return copy_back(host); }
SUCCEEDS(__wrap_cudaGetLastError) SUCCEEDS(__wrap_cudaDeviceSynchronize)
