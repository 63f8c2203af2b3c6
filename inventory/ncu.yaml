# The release series of Nsight Compute. `chips` is what `ncu --list-chips` printed for one build of the series.
# The sm limits follow from the architectures that the release notes add and drop.
# If a key is missing, its value is not known.
2019.1:
  newest_sm: 75
  notes: "Profiles Volta and Turing; command is nv-nsight-cu-cli"
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2019.5:
  newest_sm: 75
  notes: Last series with Pascal
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2020.1:
  oldest_sm: 70
  newest_sm: 80
  notes: "Command renamed to ncu; 2020.1.0 to 2020.2.1 fail with UnknownError on cooperative-groups kernels under drivers 460 and later"
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2020.2:
  oldest_sm: 70
  newest_sm: 86
  notes: From 2020.2.1 the lock file is created writable for all users
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2020.3:
  oldest_sm: 70
  newest_sm: 86
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2021.1:
  oldest_sm: 70
  newest_sm: 86
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2021.2:
  oldest_sm: 70
  newest_sm: 87
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2021.3:
  oldest_sm: 70
  newest_sm: 87
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2022.1:
  oldest_sm: 70
  newest_sm: 87
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2022.2:
  oldest_sm: 70
  newest_sm: 87
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2022.3:
  oldest_sm: 70
  newest_sm: 90
  notes: First series with Hopper and Ada
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2022.4:
  oldest_sm: 70
  newest_sm: 90
  notes: nv-nsight-cu-cli alias removed
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2023.1:
  chips: [ad102, ad103, ad104, ad106, ad107, ga100, ga102, ga103, ga104, ga106, ga107, ga10b, gh100, gv100, gv11b, tu102, tu104, tu106, tu116, tu117]
  oldest_sm: 70
  newest_sm: 90
  notes: Lists gh100
  source: "chips: observed (ncu --list-chips); notes: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (shipped copies)"
2023.2:
  chips: [ad102, ad103, ad104, ad106, ad107, ga100, ga102, ga103, ga104, ga106, ga107, ga10b, gh100, gv100, gv11b, tu102, tu104, tu106, tu116, tu117]
  oldest_sm: 70
  newest_sm: 90
  source: "chips: observed (ncu --list-chips); notes: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (shipped copies)"
2023.3:
  oldest_sm: 70
  newest_sm: 90
  notes: "--target-processes all becomes the default"
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2024.1:
  chips: [ad102, ad103, ad104, ad106, ad107, ga100, ga102, ga103, ga104, ga106, ga107, ga10b, gh100, gv100, gv11b, tu102, tu104, tu106, tu116, tu117]
  oldest_sm: 70
  newest_sm: 90
  notes: "The GPU table in its release notes omits AD10x although --list-chips has it; fixes a missing roofline value on GH100"
  source: "chips: observed (ncu --list-chips); notes: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (shipped copies)"
2024.2:
  oldest_sm: 70
  newest_sm: 90
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2024.3:
  chips: [ad102, ad103, ad104, ad106, ad107, ga100, ga102, ga103, ga104, ga106, ga107, ga10b, gh100, gv100, gv11b, tu102, tu104, tu106, tu116, tu117]
  oldest_sm: 70
  newest_sm: 90
  notes: "2024.3.1 (CUDA 12.6.1 and not 12.6.0) fixes a hang in PM sampling on Hopper; chip list is the same as in 2023.1"
  source: "chips: observed (ncu --list-chips); notes: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (shipped copies)"
2024.4:
  oldest_sm: 70
  notes: Not bundled with any toolkit
  source: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (copy shipped with 2026.1)
2025.1:
  chips: [ad102, ad103, ad104, ad106, ad107, ga100, ga102, ga103, ga104, ga106, ga107, ga10b, gb100, gb10b, gb202, gb203, gb205, gh100, gv100, gv11b, tu102, tu104, tu106, tu116, tu117]
  oldest_sm: 70
  source: "chips: observed (ncu --list-chips); notes: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (shipped copies)"
2025.2:
  chips: [ad102, ad103, ad104, ad106, ad107, ga100, ga102, ga103, ga104, ga106, ga107, ga10b, gb100, gb102, gb10b, gb202, gb203, gb205, gb206, gb20b, gh100, gv100, gv11b, tu102, tu104, tu106, tu116, tu117]
  oldest_sm: 70
  notes: "Volta marked deprecated; last series with Volta; first with the --mps option"
  source: "chips: observed (ncu --list-chips); notes: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (shipped copies)"
2025.3:
  chips: [ad102, ad103, ad104, ad106, ad107, ga100, ga102, ga103, ga104, ga106, ga107, ga10b, gb100, gb102, gb10b, gb110, gb202, gb203, gb205, gb206, gb207, gb20b, gh100, tu102, tu104, tu106, tu116, tu117]
  oldest_sm: 75
  min_driver: 580
  notes: "Needs a driver for CUDA 13 (580 or later); lock becomes one file per GPU"
  source: "chips: observed (ncu --list-chips); notes: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (shipped copies)"
2025.4:
  chips: [ad102, ad103, ad104, ad106, ad107, ga100, ga102, ga103, ga104, ga106, ga107, ga10b, gb100, gb102, gb10b, gb110, gb112, gb202, gb203, gb205, gb206, gb207, gb20b, gb20c, gh100, tu102, tu104, tu106, tu116, tu117]
  oldest_sm: 75
  min_driver: 580
  notes: Needs a driver for CUDA 13
  source: "chips: observed (ncu --list-chips); notes: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (shipped copies)"
2026.1:
  chips: [ad102, ad103, ad104, ad106, ad107, ga100, ga102, ga103, ga104, ga106, ga107, ga10b, gb100, gb102, gb10b, gb110, gb112, gb202, gb203, gb205, gb206, gb207, gb20b, gb20c, gh100, tu102, tu104, tu106, tu116, tu117]
  oldest_sm: 75
  min_driver: 580
  notes: "Needs a driver for CUDA 13; default --clock-control becomes boost"
  source: "chips: observed (ncu --list-chips); notes: https://docs.nvidia.com/nsight-compute/ReleaseNotes/ (shipped copies)"
2026.2:
  notes: "Chip list not seen; ask the installed ncu"
  source: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/
2026.3:
  notes: "Chip list not seen; ask the installed ncu"
  source: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/
2026.4:
  notes: "Chip list not seen; ask the installed ncu"
  source: NixOS/nixpkgs:pkgs/development/cuda-modules/_cuda/manifests/cuda/
