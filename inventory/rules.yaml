# Rules say what a site allows, not what NVIDIA supports: NVIDIA lists Hopper from CUDA 11.8.
# A site file changes one by name, turns it off with `enabled: false`, or adds its own.
hopper:
  min_cuda: 12.6
  source: Sapelo2 (University of Georgia), documentation of the Nsight Compute CLI
