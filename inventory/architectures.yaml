# GPU architectures by compute capability (sm 90 is 9.0).
# `chips` lists the chips of each sm, with the names that `ncu --list-chips` prints. For an sm without chips,
# only ncu's range of architectures decides whether ncu supports it.
# The chips are from a third party's table of NVIDIA's PCI ids (Fermi to Rubin, dated 2026-11-20), which is based
# on NVIDIA/open-gpu-kernel-modules and NVIDIA/gpu-admin-tools. Only gh100 is measured.
# `models` is used only for GPUs that a site file names and that no node has measured. A node asks its driver.
# `last_driver` is the last driver branch that supports the architecture, from NVIDIA's support matrix.
kepler:
  sm: [30, 32, 35, 37]
  models: {K20: 35, K40: 35, K80: 37}
  last_driver: 470
  source: &source NVIDIA's table of compute capabilities, from memory; sm 90 for the H100 is measured
maxwell:
  sm: [50, 52, 53]
  models: {M40: 52, M60: 52}
  last_driver: 580
  source: *source
pascal:
  sm: [60, 61, 62]
  chips: {sm_60: [gp100], sm_61: [gp102, gp104, gp106, gp107, gp108], sm_62: [gp10b]}
  models: {P100: 60, P40: 61, P4: 61}
  last_driver: 580
  source: *source
volta:
  sm: [70, 72]
  chips: {sm_70: [gv100], sm_72: [gv11b]}
  models: {V100: 70, V100S: 70}
  last_driver: 580
  source: *source
turing:
  sm: [75]
  chips: {sm_75: [tu102, tu104, tu106, tu116, tu117]}
  models: {T4: 75}
  source: *source
ampere:
  sm: [80, 86, 87, 88]
  chips: {sm_80: [ga100], sm_86: [ga102, ga103, ga104, ga106, ga107], sm_87: [ga10b]}
  models: {A100: 80, A30: 80, A40: 86, A10: 86}
  source: *source
ada:
  sm: [89]
  chips: {sm_89: [ad102, ad103, ad104, ad106, ad107]}
  models: {L4: 89, L40: 89, L40S: 89}
  source: *source
hopper:
  sm: [90]
  chips: {sm_90: [gh100]}
  models: {H100: 90, H200: 90, GH200: 90}
  source: *source
blackwell:
  sm: [100, 101, 103, 110, 120, 121]
  chips:
    sm_100: [gb100, gb102]
    sm_101: [gb10b]  # CUDA 13 calls it sm_110.
    sm_103: [gb110, gb112, gb120]
    sm_110: [gb10b]
    sm_120: [gb202, gb203, gb205, gb206, gb207]
    sm_121: [gb20b]  # The GPU of the GB10.
  models: {B200: 100, GB200: 100, B300: 103, GB300: 103, GB10: 121}
  source: "GB300: https://github.com/NVIDIA/torch-harmonics/pull/267; GB10: https://github.com/Dao-AILab/flash-attention/pull/2257; the rest from memory"
rubin:
  sm: [107]
  chips: {sm_107: [gr100, gr102]}  # No ncu has been seen to list these yet.
  first_cuda: 13.4
  models: {}
  source: "https://github.com/pytorch/pytorch/pull/190654; nvcc 13.4.59 lists sm_107, and 13.3.73 does not"
