cluster: sapelo2
modulepath: [/apps/eb/modules/all]
module_command: /usr/share/lmod/lmod/libexec/lmod
environment: {SITE_ARCH: zen4}
user: svc-check
login_shells: [bash, tcsh]
modules:
  CUDA/12.10.0: {root: /apps/eb/CUDA/12.10.0, cuda: 12.10, ncu: 2025.2.0, ncu_path: /apps/ncu, known_bad: nsys hangs}
  MATLAB/*: {refuses: needs a licence, group: matlab, load_first: [Java/17], commands: [matlab -help]}
nodes:
  ra7-2,ra8-[3-4]: {gpus: {H100: 4}, profiling: open, cpu_sampling: open, cpu_counters: closed, gui: true}
  rb[1-9]-[1-4]: {profiling: closed, modulepath: [/apps/zen2/modules/all]}
rules:
  hopper: {min_cuda: 12.6}
  old-cards: {architecture: volta, max_cuda: 12.4, enabled: true, source: our own tests}
waivers:
  - {module: OldApp/1.0, nodes: ra7-2, cause: root-missing, reason: rebuild queued, until: 2027-01-31, owner: software}
checks: [/etc/modproof/checks]
trusted_owners: [easybuild, "@admins"]
store_user: svc-store
templates: /etc/modproof/templates
report: {max_age_hours: 30, waiver_notice_days: 7}
docs:
  sections: [versions, module-use, nodes, tmpdir, gui, cpu, clusters, jobs]
  interactive: interact{partition} --gres={gres} --nodelist={node}
  tmpdir: /scratch/$USER
  module_use: [/apps/eb/modules/all]
  jump_host: gateway
  ssh_node: ra7-2
  clusters:
    sapelo2: {modules: [CUDA/12.6.0], gpus: {H100: 4}, partition: gpu_p, account: a, qos: q, shell: /bin/sh, gres: "gpu:{count}"}
bench:
  nvbandwidth: {required: true, module: nvbandwidth/0.8, path: /apps/nvbandwidth, environment: {A: b}}
  nccl: {collectives: [all_reduce, all_gather, broadcast, reduce_scatter], launcher: srun -N2 --ntasks-per-node=4}
  nvshmem: {tests: [shmem_put_bw], launcher: "nvshmrun -n {processes}"}
  thresholds: {H100: {host_to_device: 40, all_reduce_latency: 30}}
  baseline: /etc/modproof/baseline.json
  tolerance_percent: 15
