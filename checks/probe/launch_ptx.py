"""Launches the probe kernel through the driver alone. Runs on the node's own Python, 3.6 or later."""

import ctypes
import sys

# This PTX is old enough that every driver since CUDA 10 compiles it, for every GPU that ncu supports.
PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry fill(.param .u64 out) {
    .reg .u32 %r<2>;
    .reg .u64 %a<2>;
    ld.param.u64 %a0, [out];
    cvta.to.global.u64 %a0, %a0;
    mov.u32 %r0, %tid.x;
    mul.lo.u32 %r1, %r0, 3;
    mul.wide.u32 %a1, %r0, 4;
    add.u64 %a0, %a0, %a1;
    st.global.u32 [%a0], %r1;
    ret;
}
"""


def main() -> None:
    """Runs the kernel on the first visible GPU, checks every value and prints the last."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        sys.exit("failed to connect to the CUDA driver: " + str(error))

    def call(name: str, *arguments: object) -> None:
        status = getattr(cuda, name)(*arguments)
        if status:
            sys.exit(f"cuda error {status}: in {name}")

    context, module, kernel, memory = (ctypes.c_void_p() for _ in range(4))
    device, values = ctypes.c_int(), (ctypes.c_int * 32)()
    size = ctypes.c_size_t(ctypes.sizeof(values))
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), PTX)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, b"fill")
    call("cuMemAlloc_v2", ctypes.byref(memory), size)
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(memory))
    call("cuLaunchKernel", kernel, 1, 1, 1, 32, 1, 1, 0, None, parameters, None)
    call("cuMemcpyDtoH_v2", values, memory, size)
    if list(values) != [3 * thread for thread in range(32)]:
        sys.exit("wrong result")
    print(f"last={values[31]}")


if __name__ == "__main__":
    main()
