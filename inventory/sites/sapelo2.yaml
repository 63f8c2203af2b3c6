# Sapelo2 (University of Georgia): EasyBuild, Slurm, a MediaWiki page. From its public documentation,
# which does not give the number of GPUs in a node. The counts here are the smallest that fit that documentation.
cluster: sapelo2
modules:
  CUDA/13.1.0: {root: /apps/eb/CUDA/13.1.0, ncu: 2025.4.0}
  CUDA/12.8.0: {root: /apps/eb/CUDA/12.8.0, ncu: 2025.1.0}
  CUDA/12.6.0: {root: /apps/eb/CUDA/12.6.0, ncu: 2024.3.0}
  CUDA/12.4.0: {root: /apps/eb/CUDA/12.4.0, ncu: 2024.1.0}
  CUDA/12.1.1: {root: /apps/eb/CUDA/12.1.1, ncu: 2023.1.1}
nodes:
  ra4-2: {gpus: {A100: 1}, profiling: open}
  ra7-2,ra8-[3-4]: {gpus: {H100: 1}, profiling: open}
rules:
  hopper: {min_cuda: 12.6}
docs:
  sections: [about, versions, tmpdir, nodes, profiling]
  tmpdir: /scratch/$USER
  interactive: interact{partition} --gres={gres} --nodelist={node}
  clusters:
    sapelo2: {partition: gpu_p}
