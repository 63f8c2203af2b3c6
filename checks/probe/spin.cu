// A fixed amount of work, long enough for two profilers' times to be compared.
#include <stdio.h>

__global__ void spin(float *out, int steps) {
    float value = threadIdx.x;
    for (int i = 0; i < steps; i++) value = value * 1.0000001f + 0.5f;
    out[threadIdx.x] = value;
}

int main() {
    float *device;
    cudaError_t status = cudaMalloc((void **)&device, 256 * sizeof(float));
    for (int launch = 0; launch < 10 && status == cudaSuccess; launch++) {
        spin<<<1, 256>>>(device, 500000);
        status = cudaDeviceSynchronize();
    }
    if (status != cudaSuccess) fprintf(stderr, "cuda error %d: %s\n", (int)status, cudaGetErrorString(status));
    return status == cudaSuccess ? 0 : 3;
}
