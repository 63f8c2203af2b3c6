# The libraries of a CUDA toolkit that users link, each with the headers that belong to it.
# `component` is the library's key in the toolkit's version.json. Toolkits have that file from CUDA 11.1.
# The keys are from the version.json of 11.5, 11.8, 13.2 and 13.3, and the files from an install of 13.0.
libcudart: {component: cuda_cudart, headers: [cuda_runtime.h, cuda_runtime_api.h]}
libcublas: {component: libcublas, headers: [cublas_v2.h, cublas_api.h]}
libcublasLt: {component: libcublas, headers: [cublasLt.h]}
libcufft: {component: libcufft, headers: [cufft.h]}
libcurand: {component: libcurand, headers: [curand.h, curand_kernel.h]}
libcusolver: {component: libcusolver, headers: [cusolverDn.h, cusolver_common.h]}
libcusparse: {component: libcusparse, headers: [cusparse.h]}
libnppc: {component: libnpp, headers: [npp.h]}
libnvjpeg: {component: libnvjpeg, headers: [nvjpeg.h]}
libnvrtc: {component: cuda_nvrtc, headers: [nvrtc.h]}
libnvrtc-builtins: {component: cuda_nvrtc, headers: [nvrtc.h]}
libnvJitLink: {component: libnvjitlink, headers: [nvJitLink.h]}
libnvfatbin: {component: libnvfatbin, headers: [nvFatbin.h]}
