# GPU architectures by compute capability (sm 90 is 9.0). chip_prefix is how `ncu --list-chips` spells them.
# `models` serves only GPUs that a site file names and no node has measured: a node asks its driver.
kepler:
  sm: [30, 32, 35, 37]
  chip_prefix: gk
  models: {K20: 35, K40: 35, K80: 37}
  source: &source NVIDIA's table of compute capabilities, from memory; sm 90 for the H100 is measured
maxwell: {sm: [50, 52, 53], chip_prefix: gm, models: {M40: 52, M60: 52}, source: *source}
pascal: {sm: [60, 61, 62], chip_prefix: gp, models: {P100: 60, P40: 61, P4: 61}, source: *source}
volta: {sm: [70, 72], chip_prefix: gv, models: {V100: 70, V100S: 70}, source: *source}
turing: {sm: [75], chip_prefix: tu, models: {T4: 75}, source: *source}
ampere: {sm: [80, 86, 87, 88], chip_prefix: ga, models: {A100: 80, A30: 80, A40: 86, A10: 86}, source: *source}
ada: {sm: [89], chip_prefix: ad, models: {L4: 89, L40: 89, L40S: 89}, source: *source}
hopper: {sm: [90], chip_prefix: gh, models: {H100: 90, H200: 90, GH200: 90}, source: *source}
blackwell:
  sm: [100, 101, 103, 110, 120, 121]
  chip_prefix: gb
  models: {B200: 100, GB200: 100, B300: 103}
  source: *source
