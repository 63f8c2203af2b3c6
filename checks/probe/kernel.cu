// The probe: one block of 32 threads, with every value checked. Builds with any nvcc from 10.0.
#include <dlfcn.h>
#include <stdio.h>

__global__ void fill(int *out) { out[threadIdx.x] = 3 * threadIdx.x; }

static bool failed(cudaError_t status) {
    if (status != cudaSuccess) fprintf(stderr, "cuda error %d: %s\n", (int)status, cudaGetErrorString(status));
    // CUDA says that the driver is too old also when this program's loader cannot find the driver.
    if (status == cudaErrorInsufficientDriver && !dlopen("libcuda.so.1", RTLD_LAZY))
        fprintf(stderr, "a program that nvcc built cannot load the driver: %s\n", dlerror());
    return status != cudaSuccess;
}

int main() {
    int *device, host[32] = {0};
    if (failed(cudaMalloc((void **)&device, sizeof host))) return 3;
    fill<<<1, 32>>>(device);
    if (failed(cudaGetLastError())) return 3;
    if (failed(cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost))) return 3;
    for (int i = 0; i < 32; i++) {
        if (host[i] != 3 * i) {
            fprintf(stderr, "wrong result: value %d is %d\n", i, host[i]);
            return 4;
        }
    }
    printf("last=%d\n", host[31]);
    return 0;
}
