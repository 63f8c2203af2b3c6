# Each version of PTX, the first toolkit that writes it, and the first driver branch that can compile it.
# Minor-version compatibility does not cover PTX.
# The versions up to 9.0 are from ptx_isa.h in NVIDIA/cccl. The drivers for 7.0 and for 9.1 to 9.3 are those in
# toolkits.yaml. 9.3, 9.4 and 9.5 are the last versions that `ptxas --list-version` prints in PyPI's
# nvidia-cuda-nvcc 13.3.73, 13.4.59 and 13.5.37.
# CUDA 13.4 and 13.5 come with no driver. Branch 615 is from third parties' copies of the table in NVIDIA's release
# notes. Branch 620 is from published output of nvidia-smi, in which driver 620.70.06 gives CUDA 13.5.
7.0: {cuda: 11.0, driver: 450}
7.1: {cuda: 11.1, driver: 455}
7.2: {cuda: 11.2, driver: 460}
7.3: {cuda: 11.3, driver: 465}
7.4: {cuda: 11.4, driver: 470}
7.5: {cuda: 11.5, driver: 495}
7.6: {cuda: 11.6, driver: 510}
7.7: {cuda: 11.7, driver: 515}
7.8: {cuda: 11.8, driver: 520}
8.0: {cuda: 12.0, driver: 525}
8.1: {cuda: 12.1, driver: 530}
8.2: {cuda: 12.2, driver: 535}
8.3: {cuda: 12.3, driver: 545}
8.4: {cuda: 12.4, driver: 550}
8.5: {cuda: 12.5, driver: 555}
8.7: {cuda: 12.8, driver: 570}
8.8: {cuda: 12.9, driver: 575}
9.0: {cuda: 13.0, driver: 580}
9.1: {cuda: 13.1, driver: 590}
9.2: {cuda: 13.2, driver: 595}
9.3: {cuda: 13.3, driver: 610}
9.4: {cuda: 13.4, driver: 615}
9.5: {cuda: 13.5, driver: 620}
