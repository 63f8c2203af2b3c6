# ICHEC: two clusters on one Sphinx page. From its public documentation; the GPU models are from memory.
# This file is for writing the page. Each cluster runs its checks with its own site file, which sets `cluster`.
docs:
  sections: [clusters, jobs]
  clusters:
    Kay:
      modules: [cuda/10, cuda/10.1.243, cuda/11.2, cuda/11.3, cuda/11.4]
      gpus: {V100: 2}
      shell: /bin/sh
      partition: GpuQ
      account: myproject
      gres: gpu:{count}
    Meluxina:
      modules: [CUDA/11.7, CUDA/12.1.1, CUDA/12.2.0]
      gpus: {A100: 4}
      shell: /bin/sh -l
      partition: gpu
      qos: default
      account: myproject
      gres: gpu:{count}
