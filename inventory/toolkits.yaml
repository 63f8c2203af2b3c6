# Every CUDA release from 10.0. If a key is missing, its value is not known, and modproof asks the installed tools.
# `min_driver` is the oldest driver that works, through minor-version compatibility.
# `bundled_driver` is the driver that shipped with the release.
# `components` is the source of the date and of the nvcc, ncu and nsys versions.
10.0.130:
  ncu: 1.0
  bundled_driver: 410.48
  min_driver: 410.48
  oldest_sm: 30
  newest_sm: 75
  max_gcc: 7
  notes: "the command is nv-nsight-cu-cli (no ncu); directory NsightCompute-1.0 (install paths in third-party scripts)"
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
10.1.105:
  ncu: 2019.1
  bundled_driver: 418.39
  min_driver: 418.39
  oldest_sm: 30
  newest_sm: 75
  max_gcc: 8
  notes: the command is nv-nsight-cu-cli (no ncu)
  sources:
    bundled_driver: easybuilders/easybuild-easyconfigs:easybuild/easyconfigs/c/CUDA (history)
    ncu: https://docs.nvidia.com/nsight-compute/2019.1/ReleaseNotes/index.html
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
10.1.168:
  bundled_driver: 418.67
  min_driver: 418.39
  oldest_sm: 30
  newest_sm: 75
  max_gcc: 8
  notes: the command is nv-nsight-cu-cli (no ncu)
  sources:
    bundled_driver: easybuilders/easybuild-easyconfigs:easybuild/easyconfigs/c/CUDA (history)
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
10.1.243:
  bundled_driver: 418.87.00
  min_driver: 418.39
  oldest_sm: 30
  newest_sm: 75
  max_gcc: 8
  notes: the command is nv-nsight-cu-cli (no ncu)
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
10.2.89:
  ncu: 2019.5.0
  bundled_driver: 440.33.01
  min_driver: 440.33
  oldest_sm: 30
  newest_sm: 75
  max_gcc: 8
  notes: "the command is nv-nsight-cu-cli (no ncu); ncu figure is a directory name from third-party scripts"
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
11.0.1:
  bundled_driver: 450.36.06
  min_driver: 450.36.06
  oldest_sm: 35
  newest_sm: 80
  max_gcc: 9
  notes: release candidate
  sources:
    bundled_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.0.2:
  bundled_driver: 450.51.05
  min_driver: 450.51.05
  oldest_sm: 35
  newest_sm: 80
  max_gcc: 9
  notes: 11.0 GA
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.0.3:
  bundled_driver: 450.51.06
  min_driver: 450.51.06
  oldest_sm: 35
  newest_sm: 80
  max_gcc: 9
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.1.0:
  bundled_driver: 455.23.05
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 86
  max_gcc: 10
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.1.1:
  ncu: 2020.2.1
  bundled_driver: 455.32.00
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 86
  max_gcc: 10
  notes: ncu figure is the directory name
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    ncu: UCL-RITS/rcps-modulefiles:development/cuda/11.1.1
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.2.0:
  ncu: 2020.3.0
  bundled_driver: 460.27.04
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 86
  max_gcc: 10
  notes: ncu figure is the directory name
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    ncu: UCL-RITS/rcps-modulefiles:development/cuda/11.2.0
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.2.1:
  bundled_driver: 460.32.03
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 86
  max_gcc: 10
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.2.2:
  bundled_driver: 460.32.03
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 86
  max_gcc: 10
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.3.0:
  bundled_driver: 465.19.01
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 86
  max_gcc: 10
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.3.1:
  ncu: 2021.1.1
  bundled_driver: 465.19.01
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 86
  max_gcc: 10
  notes: ncu figure is the directory name
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    ncu: UCL-RITS/rcps-modulefiles:development/cuda/11.3.1
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.4.0:
  ncu: 2021.2.0.15
  bundled_driver: 470.42.01
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 87
  max_gcc: 10
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    ncu: version label cuda-11.4.0 on NVIDIA's own nsight-compute package
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.4.1:
  ncu: 2021.2.1.2
  bundled_driver: 470.57.02
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 87
  max_gcc: 11
  notes: "GCC 11.2 and later fail here, so GCC 10 is the safe limit"
  sources:
    bundled_driver: runfile name in spack/spack-packages:repos/spack_repo/builtin/packages/cuda/package.py
    ncu: version label cuda-11.4.1 on NVIDIA's own nsight-compute package
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
11.4.2:
  released: 2021-09-07
  nvcc: 11.4.120
  ncu: 2021.2.2.1
  nsys: 2021.3.2.4
  bundled_driver: 470.57.02
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 87
  max_gcc: 11
  notes: "GCC 11.2 and later fail here, so GCC 10 is the safe limit"
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_11.4.2.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
11.4.3:
  released: 2021-11-03
  nvcc: 11.4.152
  ncu: 2021.2.2.1
  nsys: 2021.3.2.4
  bundled_driver: 470.82.01
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 87
  max_gcc: 11
  notes: "GCC 11.2 and later fail here, so GCC 10 is the safe limit"
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_11.4.3.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
11.4.4:
  released: 2022-02-01
  nvcc: 11.4.152
  ncu: 2021.2.2.1
  nsys: 2021.3.2.4
  bundled_driver: 470.82.01
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 87
  max_gcc: 11
  notes: "GCC 11.2 and later fail here, so GCC 10 is the safe limit"
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_11.4.4.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
11.5.0:
  released: 2021-10-20
  nvcc: 11.5.50
  ncu: 2021.3.0.13
  nsys: 2021.3.3.2
  bundled_driver: 495.29.05
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 87
  max_gcc: 11
  notes: "GCC 11.2 and later fail here, so GCC 10 is the safe limit"
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_11.5.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
11.5.1:
  released: 2021-11-23
  nvcc: 11.5.119
  ncu: 2021.3.1.4
  nsys: 2021.3.3.2
  bundled_driver: 495.29.05
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 87
  max_gcc: 11
  notes: "GCC 11.2 and later fail here, so GCC 10 is the safe limit"
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_11.5.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
11.5.2:
  released: 2022-02-02
  nvcc: 11.5.119
  ncu: 2021.3.1.4
  nsys: 2021.3.3.2
  bundled_driver: 495.29.05
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 87
  max_gcc: 11
  notes: "GCC 11.2 and later fail here, so GCC 10 is the safe limit"
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_11.5.2.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
11.6.0:
  released: 2022-01-12
  nvcc: 11.6.55
  ncu: 2022.1.0.12
  nsys: 2021.5.2.53
  bundled_driver: 510.39.01
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 87
  max_gcc: 11
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_11.6.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.6.1:
  released: 2022-02-22
  nvcc: 11.6.112
  ncu: 2022.1.1.2
  nsys: 2021.5.2.53
  bundled_driver: 510.47.03
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 87
  max_gcc: 11
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_11.6.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.6.2:
  released: 2022-03-24
  nvcc: 11.6.124
  ncu: 2022.1.1.2
  nsys: 2021.5.2.53
  bundled_driver: 510.47.03
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 87
  max_gcc: 11
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_11.6.2.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.7.0:
  released: 2022-05-11
  nvcc: 11.7.64
  ncu: 2022.2.0.13
  nsys: 2022.1.3.3
  bundled_driver: 515.43.04
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 87
  max_gcc: 11
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_11.7.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.7.1:
  released: 2022-08-03
  nvcc: 11.7.99
  ncu: 2022.2.1.3
  nsys: 2022.1.3.3
  bundled_driver: 515.65.01
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 87
  max_gcc: 11
  notes: the release-note table says 515.48.07
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_11.7.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
11.8.0:
  released: 2022-10-03
  nvcc: 11.8.89
  ncu: 2022.3.0.22
  nsys: 2022.4.2.1
  bundled_driver: 520.61.05
  min_driver: 450.80.02
  oldest_sm: 35
  newest_sm: 90
  max_gcc: 11
  notes: "first with sm_89 and sm_90 (nixpkgs; Spack allows sm_90 only from 12.0)"
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_11.8.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py and NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/cuda.nix
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.0.0:
  released: 2022-12-08
  nvcc: 12.0.76
  ncu: 2022.4.0.15
  nsys: 2022.4.2.18
  bundled_driver: 525.60.13
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 12
  notes: Kepler dropped
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.0.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: observed (nvcc --list-gpu-code)
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.0.1:
  released: 2023-01-31
  nvcc: 12.0.140
  ncu: 2022.4.1.6
  nsys: 2022.4.2.50
  bundled_driver: 525.85.12
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 12
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.0.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.1.0:
  released: 2023-02-28
  nvcc: 12.1.66
  ncu: 2023.1.0.15
  nsys: 2023.1.2.43
  bundled_driver: 530.30.02
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 12
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.1.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.1.1:
  released: 2023-04-19
  nvcc: 12.1.105
  ncu: 2023.1.1.4
  nsys: 2023.1.2.43
  bundled_driver: 530.30.02
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 12
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.1.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.2.0:
  released: 2023-06-28
  nvcc: 12.2.91
  ncu: 2023.2.0.16
  nsys: 2023.2.3.1001
  bundled_driver: 535.54.03
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 12
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.2.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.2.1:
  released: 2023-07-31
  nvcc: 12.2.128
  ncu: 2023.2.1.3
  nsys: 2023.2.3.1001
  bundled_driver: 535.86.10
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 12
  notes: the release-note table says 535.86.09
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.2.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.2.2:
  released: 2023-08-29
  nvcc: 12.2.140
  ncu: 2023.2.2.3
  nsys: 2023.2.3.1004
  bundled_driver: 535.104.05
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 12
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.2.2.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.3.0:
  released: 2023-10-19
  nvcc: 12.3.52
  ncu: 2023.3.0.12
  nsys: 2023.3.3.42
  bundled_driver: 545.23.06
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 12
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.3.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.3.1:
  released: 2023-11-15
  nvcc: 12.3.103
  ncu: 2023.3.1.1
  nsys: 2023.3.3.42
  bundled_driver: 545.23.08
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 12
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.3.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.3.2:
  released: 2024-01-02
  nvcc: 12.3.107
  ncu: 2023.3.1.1
  nsys: 2023.3.3.42
  bundled_driver: 545.23.08
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 12
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.3.2.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.4.0:
  released: 2024-03-05
  nvcc: 12.4.99
  ncu: 2024.1.0.13
  nsys: 2023.4.4.54
  bundled_driver: 550.54.14
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 13
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.4.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.4.1:
  released: 2024-04-03
  nvcc: 12.4.131
  ncu: 2024.1.1.4
  nsys: 2023.4.4.54
  bundled_driver: 550.54.15
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 13
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.4.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.5.0:
  released: 2024-05-21
  nvcc: 12.5.40
  ncu: 2024.2.0.16
  nsys: 2024.2.3.38
  bundled_driver: 555.42.02
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 13
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.5.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.5.1:
  released: 2024-07-01
  nvcc: 12.5.82
  ncu: 2024.2.1.2
  nsys: 2024.2.3.38
  bundled_driver: 555.42.06
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 13
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.5.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.6.0:
  released: 2024-08-01
  nvcc: 12.6.20
  ncu: 2024.3.0.15
  nsys: 2024.4.2.133
  bundled_driver: 560.28.03
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 13
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.6.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.6.1:
  released: 2024-08-29
  nvcc: 12.6.68
  ncu: 2024.3.1.2
  nsys: 2024.4.2.133
  bundled_driver: 560.35.03
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 13
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.6.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.6.2:
  released: 2024-10-01
  nvcc: 12.6.77
  ncu: 2024.3.2.3
  nsys: 2024.5.1.113
  bundled_driver: 560.35.03
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 13
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.6.2.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.6.3:
  released: 2024-11-20
  nvcc: 12.6.85
  ncu: 2024.3.2.3
  nsys: 2024.5.1.113
  bundled_driver: 560.35.05
  min_driver: 525
  oldest_sm: 50
  newest_sm: 90
  max_gcc: 13
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.6.3.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: observed (nvcc --list-gpu-code)
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.8.0:
  released: 2025-01-23
  nvcc: 12.8.61
  ncu: 2025.1.0.14
  nsys: 2024.6.2.225
  bundled_driver: 570.86.10
  min_driver: 525
  oldest_sm: 50
  newest_sm: 120
  max_gcc: 14
  notes: "the release-note table says 570.26; there was no 12.7 release"
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.8.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.8.1:
  released: 2025-03-06
  nvcc: 12.8.93
  ncu: 2025.1.1.2
  nsys: 2024.6.2.225
  bundled_driver: 570.124.06
  min_driver: 525
  oldest_sm: 50
  newest_sm: 120
  max_gcc: 14
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.8.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: observed (nvcc --list-gpu-code)
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.8.2:
  ncu: 2025.1.1.2
  nsys: 2024.6.2.225
  bundled_driver: 570.211.01
  min_driver: 525
  oldest_sm: 50
  newest_sm: 120
  max_gcc: 14
  sources:
    components: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.8.2.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.9.0:
  released: 2025-05-01
  nvcc: 12.9.41
  ncu: 2025.2.0.11
  nsys: 2025.1.3.140
  bundled_driver: 575.51.03
  min_driver: 525
  oldest_sm: 50
  newest_sm: 121
  max_gcc: 14
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.9.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.9.1:
  released: 2025-06-05
  nvcc: 12.9.86
  ncu: 2025.2.1.3
  nsys: 2025.1.3.140
  bundled_driver: 575.57.08
  min_driver: 525
  oldest_sm: 50
  newest_sm: 121
  max_gcc: 14
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.9.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: observed (nvcc --list-gpu-code)
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
12.9.2:
  ncu: 2025.2.1.3
  nsys: 2025.1.3.140
  bundled_driver: 575.57.08
  min_driver: 525
  oldest_sm: 50
  newest_sm: 121
  max_gcc: 14
  sources:
    components: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_12.9.2.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.0.0:
  released: 2025-08-04
  nvcc: 13.0.48
  ncu: 2025.3.0.19
  nsys: 2025.3.2.367
  bundled_driver: 580.65.06
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 15
  notes: "Maxwell, Pascal and Volta dropped; sm_101 renamed sm_110"
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.0.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.0.1:
  released: 2025-09-04
  nvcc: 13.0.88
  ncu: 2025.3.1.4
  nsys: 2025.3.2.474
  bundled_driver: 580.82.07
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 15
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.0.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: observed (nvcc --list-gpu-code)
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.0.2:
  released: 2025-10-09
  nvcc: 13.0.88
  ncu: 2025.3.1.4
  nsys: 2025.3.2.474
  bundled_driver: 580.95.05
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 15
  sources:
    components: nixos-cuda/cuda-legacy:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.0.2.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: observed (nvcc --list-gpu-code)
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.0.3:
  ncu: 2025.3.1.4
  nsys: 2025.3.2.474
  bundled_driver: 580.126.20
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 15
  sources:
    components: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.0.3.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.1.0:
  nvcc: 13.1.80
  ncu: 2025.4.0.12
  bundled_driver: 590.44.01
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 15
  sources:
    ncu: conda-forge/nsight-compute-feedstock:recipe/meta.yaml (history)
    nvcc: conda-forge/cuda-nvcc-impl-feedstock:recipe/meta.yaml (history)
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.1.1:
  nvcc: 13.1.115
  ncu: 2025.4.1.2
  nsys: 2025.5.2.266
  bundled_driver: 590.48.01
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 15
  sources:
    components: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.1.1.json
    nvcc: conda-forge/cuda-nvcc-impl-feedstock:recipe/meta.yaml (history)
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.1.2:
  ncu: 2025.4.1.2
  nsys: 2025.5.2.266
  bundled_driver: 590.48.01
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 15
  sources:
    components: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.1.2.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.2.0:
  nvcc: 13.2.51
  ncu: 2026.1.0.9
  nsys: 2025.6.3.343
  bundled_driver: 595.45.04
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 15
  sources:
    components: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.2.0.json
    nvcc: conda-forge/cuda-nvcc-impl-feedstock:recipe/meta.yaml (history)
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: observed (nvcc --list-gpu-code)
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.2.1:
  nvcc: 13.2.78
  ncu: 2026.1.1.2
  nsys: 2025.6.3.541
  bundled_driver: 595.58.03
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 15
  sources:
    components: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.2.1.json
    nvcc: conda-forge/cuda-nvcc-impl-feedstock:recipe/meta.yaml (history)
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.2.2:
  nvcc: 13.2.86
  ncu: 2026.1.1.2
  nsys: 2025.6.3.541
  bundled_driver: 595.71.05
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 15
  sources:
    components: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.3.0:
  nvcc: 13.3.33
  ncu: 2026.2.0.7
  nsys: 2026.1.3.243
  bundled_driver: 610.43.02
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 15
  notes: nvcc figure is the crt entry of the 13.3 release notes and matches third-party pins of the nvcc archive
  sources:
    components: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.3.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.3.1:
  nvcc: 13.3.73
  ncu: 2026.2.1.5
  nsys: 2026.1.3.425
  bundled_driver: 610.43.02
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 15
  notes: nvcc figure comes from third-party pins of the nvcc archive
  sources:
    components: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.3.1.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: spack/spack-packages:repos/spack_repo/builtin/build_systems/cuda.py
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.4.1:
  nvcc: 13.4.59
  ncu: 2026.3.0.13
  nsys: 2026.3.2.313
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 16
  notes: "this is 13.4 GA (13.4.0 was a developer preview); nvcc figure is the libnvvm entry of the manifest (the two are equal in 13.1.1 to 13.2.2); the manifest lists no driver; it builds sm_107 (Rubin)"
  sources:
    components: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.4.1.json
    naming: https://docs.nvidia.com/cuda/archive/13.4.1/cuda-toolkit-release-notes/index.html
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: observed (nvcc --list-gpu-code of PyPI's nvidia-cuda-nvcc 13.4.59)
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.4.2:
  nvcc: 13.4.92
  ncu: 2026.3.1.2
  nsys: 2026.3.2.476
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 16
  notes: "this is 13.4 Update 1; nvcc figure is the libnvvm entry of the manifest (the two are equal in 13.1.1 to 13.2.2); the manifest lists no driver; it builds sm_107 (Rubin)"
  sources:
    components: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.4.2.json
    naming: https://docs.nvidia.com/cuda/archive/13.4.2/cuda-toolkit-release-notes/index.html
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: observed (nvcc --list-gpu-code of PyPI's nvidia-cuda-nvcc 13.4.92)
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.4.3:
  nvcc: 13.4.92
  ncu: 2026.3.1.2
  nsys: 2026.3.2.476
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 16
  notes: "nvcc figure is the libnvvm entry of the manifest (the two are equal in 13.1.1 to 13.2.2); the manifest lists no driver; it builds sm_107 (Rubin)"
  sources:
    components: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.4.3.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: observed (nvcc --list-gpu-code of PyPI's nvidia-cuda-nvcc 13.4.92)
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
13.5.0:
  nvcc: 13.5.37
  ncu: 2026.4.0.10
  nsys: 2026.5.2.323
  min_driver: 580
  oldest_sm: 75
  newest_sm: 121
  max_gcc: 16
  notes: "nvcc figure is the libnvvm entry of the manifest (the two are equal in 13.1.1 to 13.2.2); the manifest lists no driver; it builds sm_107 (Rubin)"
  sources:
    components: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/redistrib_13.5.0.json
    min_driver: https://docs.nvidia.com/cuda/archive/13.2.2/cuda-toolkit-release-notes/index.html
    sm: observed (nvcc --list-gpu-code of PyPI's nvidia-cuda-nvcc 13.5.37)
    gcc: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/db/bootstrap/nvcc.nix
