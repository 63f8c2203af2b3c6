# Real software, each with a small real use. A module counts as healthy if its use works.
#
# conda, pip or debian  The packages to install. Debian's packages are installed with real EasyBuild.
# style                 The kind of modulefile:
#                         root  sets PATH and NAME_ROOT.
#                         lib   also sets LD_LIBRARY_PATH, CPATH and so on, as EasyBuild does.
#                         min   is in Tcl, and sets only PATH.
#                         dev   is for headers or data.
#                         pip   depends on the module Python.
# extra                 More lines for the modulefile: VARIABLE=FOLDER sets a variable, VARIABLE+FOLDER prepends
#                       to it, and a depends_on call is copied.
# easyconfig            More settings for EasyBuild.
# without_libraries     If true, the libraries that these Debian packages depend on get no modules.
# program               The program that the xargs script asks for its version.
# use                   The shell commands of the use.
GCC:
  program: gcc
  conda: gcc gxx gfortran
  style: root
  use: |
    cat >t.cpp <<'Z'
    #include <cmath>
    #include <vector>
    #include <omp.h>
    int main(){std::vector<int> v(omp_get_max_threads());return 0;}
    Z
    g++ t.cpp -o t -fopenmp; ./t; echo 'print *,1;end' >f.f90; gfortran f.f90 -o f; ./f
OpenMPI:
  program: mpirun
  conda: openmpi gcc gxx gfortran
  style: lib
  use: |
    cat >t.c <<'Z'
    #include <mpi.h>
    #include <stdio.h>
    int main(){int n;MPI_Init(0,0);MPI_Comm_size(MPI_COMM_WORLD,&n);printf("n=%d\n",n);MPI_Finalize();}
    Z
    mpicc t.c -o t; mpirun --oversubscribe --mca btl self,sm --mca pml ob1 -n 2 ./t | grep n=2
MPICH:
  program: mpichversion
  conda: mpich gcc gxx gfortran
  style: root
  use: |
    cat >t.c <<'Z'
    #include <mpi.h>
    #include <stdio.h>
    int main(){int n;MPI_Init(0,0);MPI_Comm_size(MPI_COMM_WORLD,&n);printf("n=%d\n",n);MPI_Finalize();}
    Z
    mpicc t.c -o t; mpirun  -n 2 ./t | grep n=2
HDF5:
  program: h5dump
  conda: hdf5 gcc
  style: lib
  use: |
    cat >t.c <<'Z'
    #include <hdf5.h>
    int main(){return H5Fclose(H5Fcreate("a.h5",H5F_ACC_TRUNC,0,0));}
    Z
    h5cc t.c -o t ; ./t; h5dump a.h5
netCDF:
  program: nc-config
  conda: libnetcdf
  style: lib
  use: |
    echo 'netcdf a {dimensions: x=2; variables: float v(x); data: v=1,2;}' >a.cdl; ncgen -k nc4 -o a.nc a.cdl; ncdump a.nc; cat >t.c <<'Z'
    #include <netcdf.h>
    int main(){int i;return nc_open("a.nc",0,&i);}
    Z
    gcc t.c -o t -lnetcdf; ./t
netCDF-Fortran:
  program: nf-config
  conda: netcdf-fortran
  style: lib
  extra: 'depends_on("GCC")'
  use: |
    cat >t.f90 <<'Z'
    use netcdf
    print *,nf90_inq_libvers()
    end
    Z
    gfortran t.f90 -o t $(nf-config --fflags) -L$EBROOTNETCDFMINFORTRAN/lib -lnetcdff; ./t
GROMACS:
  program: gmx
  conda: gromacs
  style: root
  use: |
    gmx solvate -cs spc216.gro -box 2 2 2 -o w.gro; gmx pdb2gmx -f w.gro -ff oplsaa -water spce
GDAL:
  program: gdalinfo
  conda: gdal
  style: root
  extra: 'GDAL_DATA=share/gdal PROJ_DATA=share/proj GDAL_DRIVER_PATH=lib/gdalplugins'
  use: |
    gdal_create -outsize 8 8 -a_srs EPSG:4326 -a_ullr 0 1 1 0 a.tif; gdalwarp -t_srs EPSG:3857 a.tif b.tif; gdalinfo b.tif
R:
  program: R
  conda: r-base r-ggplot2 r-data.table r-jsonlite r-rcpp
  style: root
  use: |
    Rscript -e 'library(data.table);library(jsonlite);library(ggplot2);print(lm(mpg~wt,mtcars));toJSON(data.table(a=1))'
Perl:
  program: perl
  conda: perl
  style: root
  use: |
    perl -MPOSIX -MList::Util=sum -MData::Dumper -MFile::Temp -e 'print Dumper(floor(sum 1.5,2))'
Java:
  program: java
  conda: openjdk
  style: root
  extra: 'JAVA_HOME=lib/jvm'
  use: |
    echo 'public class H{public static void main(String[] a){System.out.println(java.time.ZonedDateTime.now());}}' >H.java; javac H.java; java H
Maven:
  program: mvn
  conda: maven
  style: root
  extra: 'JAVA_HOME=lib/jvm'
  use: |
    echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>b</artifactId><version>1</version><packaging>pom</packaging></project>' >pom.xml; mvn -o -Dmaven.repo.local=$PWD/m validate
ant:
  program: ant
  conda: ant
  style: root
  extra: 'JAVA_HOME=lib/jvm'
  use: |
    echo '<project default="a"><target name="a"><echo>hi</echo></target></project>' >build.xml; ant
Julia:
  program: julia
  conda: julia
  style: root
  use: |
    julia -e 'using LinearAlgebra; println(det(rand(3,3)))'
Octave:
  program: octave
  conda: octave
  style: root
  extra: 'OCTAVE_HOME=.'
  use: |
    octave --no-gui --eval 'disp(mean(eig(magic(4))))'
Go:
  program: go
  conda: go
  style: root
  use: |
    echo 'package main;func main(){println(1)}' >a.go; CGO_ENABLED=0 go run a.go
Rust:
  program: rustc
  conda: rust
  style: root
  use: |
    echo 'fn main(){println!("1")}' >a.rs; rustc a.rs; ./a
nodejs:
  program: node
  conda: nodejs
  style: min
  use: |
    node -e 'console.log(require("crypto").randomUUID())'; npm init -y
CMake:
  program: cmake
  conda: cmake
  style: root
  use: |
    printf 'cmake_minimum_required(VERSION 3.20)\nproject(a C)\n' >CMakeLists.txt; cmake -B b .
Graphviz:
  program: dot
  conda: graphviz
  style: root
  use: |
    echo 'digraph{a->b}' | dot -Tpng -o a.png; test -s a.png
ImageMagick:
  program: magick
  conda: imagemagick
  style: root
  use: |
    magick -size 20x20 xc:red a.png; magick a.png -resize 50% a.jpg
FFmpeg:
  program: ffmpeg
  conda: ffmpeg
  style: root
  use: |
    ffmpeg -nostdin -f lavfi -i testsrc=d=0.2:s=64x64 a.mp4; ffprobe a.mp4
git:
  program: git
  conda: git
  style: min
  use: |
    git init -q r; cd r; echo a>a; git add a; git -c user.name=a -c user.email=a@b commit -m a; git submodule status; git clone . ../c
Apptainer:
  program: apptainer
  conda: apptainer
  style: root
  use: |
    mkdir d; echo a>d/a; mksquashfs d a.sq -quiet; apptainer sif new a.sif; apptainer sif list a.sif; apptainer cache list
Miniforge3:
  program: conda
  conda: conda mamba pip
  style: min
  use: |
    conda list | grep mamba; conda create -y --offline -p $PWD/e; mamba --version
Eigen:
  conda: eigen
  style: dev
  extra: 'CPATH+include/eigen3'
  use: |
    cat >t.cpp <<'Z'
    #include <Eigen/Core>
    int main(){Eigen::Vector2d v(0,0);return v.sum();}
    Z
    g++ t.cpp -o t ; ./t
tzdata:
  conda: tzdata
  style: dev
  extra: 'TZDIR=share/zoneinfo'
  use: |
    TZ=Asia/Tokyo date +%Z | grep JST
Boost:
  conda: libboost-devel
  style: lib
  use: |
    cat >t.cpp <<'Z'
    #include <boost/timer/timer.hpp>
    int main(){boost::timer::auto_cpu_timer t;}
    Z
    g++ t.cpp -o t -lboost_timer; ./t
Emacs:
  program: emacs
  conda: emacs
  style: min
  use: |
    emacs --batch --eval "(progn (require 'f90) (print 1))"
Neovim:
  program: nvim
  conda: nvim
  style: root
  use: |
    echo 'print(vim.inspect(vim.fs.basename("a/b")))' >a.lua; nvim -l a.lua
LAMMPS:
  program: lmp
  conda: lammps
  style: root
  use: |
    printf 'lattice fcc 0.8\nregion b block 0 3 0 3 0 3\ncreate_box 1 b\ncreate_atoms 1 box\nmass 1 1\npair_style lj/cut 2.5\npair_coeff * * 1 1\nrun 2\n' >in; lmp -in in
Python:
  program: python
  conda: python=3.11 pip
  style: root
  use: |
    python -c "import ssl,sqlite3,ctypes,lzma,json,decimal,multiprocessing;print(1)"; pip list
OpenBLAS:
  conda: openblas
  style: lib
  use: |
    cat >t.c <<'Z'
    #include <cblas.h>
    int main(){double a[]={0};return cblas_ddot(1,a,1,a,1);}
    Z
    gcc t.c -o t -lopenblas; ./t
Ninja:
  program: ninja
  conda: ninja
  style: min
  use: |
    printf 'rule t\n command = touch $out\nbuild a: t\n' >build.ninja; ninja
Autotools:
  program: autoconf
  conda: autoconf automake libtool make
  style: root
  use: |
    printf 'AC_INIT([a],[1])\nAC_OUTPUT\n' >configure.ac; autoconf; ./configure
GDB:
  program: gdb
  conda: gdb
  style: root
  use: |
    gdb -batch -ex 'python import gdb; print(1)' -ex 'p 1+1' /bin/true
Valgrind:
  program: valgrind
  conda: valgrind
  style: root
  use: |
    valgrind --tool=none /bin/true
Clang:
  program: clang
  conda: clang clangxx
  style: root
  use: |
    cat >t.c <<'Z'
    #include <stdio.h>
    #include <stddef.h>
    int main(){puts("a");}
    Z
    clang t.c -o t ; ./t
parallel:
  program: parallel
  conda: parallel
  style: root
  use: |
    parallel --will-cite echo ::: 1 2 | grep 2
tmux:
  program: tmux
  conda: tmux
  style: min
  use: |
    SHELL=/bin/sh tmux -S $PWD/s new -d 'sleep 3'; tmux -S $PWD/s ls
rclone:
  program: rclone
  conda: rclone
  style: min
  use: |
    mkdir a; echo 1>a/1; rclone copy a b
cURL:
  program: curl
  conda: curl
  style: lib
  use: |
    echo a>a; curl file://$PWD/a
UCX:
  program: ucx_info
  conda: ucx
  style: lib
  use: |
    ucx_info -d | grep -i 'Transport: posix'
Ghostscript:
  program: gs
  conda: ghostscript
  style: root
  use: |
    echo '/Times-Roman findfont 9 scalefont setfont 9 9 moveto (a) show showpage' >a.ps; ps2pdf a.ps; test -s a.pdf
Qt6:
  program: qmake6
  conda: qt6-main
  style: root
  use: |
    echo 'import QtQuick; Item{Component.onCompleted: Qt.quit()}' >a.qml; QT_QPA_PLATFORM=offscreen $QT6_ROOT/lib/qt6/bin/qml a.qml; qmake6 -query
PLUMED:
  program: plumed
  conda: plumed
  style: lib
  use: |
    printf '2\n9 9 9\nA 0 0 0\nA 1 0 0\n' >a.xyz; printf 'd: DISTANCE ATOMS=1,2\nPRINT ARG=d FILE=o\n' >plumed.dat; plumed --no-mpi driver --ixyz a.xyz; test -s o
QuantumESPRESSO:
  program: pw.x
  conda: qe
  style: root
  use: |
    printf "&input title='H',zed=1.,config='1s1',iswitch=1,dft='PZ' /\n" | ld1.x | grep Etot
Subversion:
  program: svn
  conda: subversion
  style: root
  use: |
    svnadmin create r; svn co file://$PWD/r w
JupyterLab:
  program: jupyter-lab
  conda: jupyterlab
  style: root
  use: |
    echo 'print(6*7)' >a.py; jupyter kernelspec list; jupyter lab paths; ipython a.py | grep 42
uv:
  program: uv
  conda: uv
  style: min
  use: |
    uv venv --offline -p /usr/bin/python3 v
GMT:
  program: gmt
  conda: gmt
  style: root
  use: |
    gmt psbasemap -R0/1/0/1 -JX5c -Ba >a.ps; test -s a.ps
PETSc:
  conda: petsc
  style: lib
  use: |
    cat >t.c <<'Z'
    #include <petscsys.h>
    int main(){PetscInitializeNoArguments();return PetscFinalize();}
    Z
    gcc t.c -o t -lpetsc -lmpi; ./t
SciPy-bundle:
  program: f2py
  pip: numpy scipy pandas
  style: pip
  use: |
    python -c "import pandas,scipy.linalg as l,scipy.optimize,numpy;print(pandas.DataFrame(l.inv(numpy.eye(2))).describe())"
matplotlib:
  pip: matplotlib
  style: pip
  use: |
    python -c "import matplotlib.pyplot as p;p.plot([1,2]);p.savefig('a.png')"
PyTorch:
  program: torchrun
  pip: torch==2.13.0
  style: pip
  use: |
    python -c "import torch;x=torch.ones(2,requires_grad=True);torch.nn.Linear(2,1)(x).backward()"
CuPy:
  extra: 'LD_LIBRARY_PATH+lib/python3.11/site-packages/nvidia/cuda_runtime/lib LD_LIBRARY_PATH+lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib'
  pip: cupy-cuda12x nvidia-cuda-runtime-cu12 nvidia-cuda-nvrtc-cu12
  style: pip
  use: |
    python -c "import cupy;from cupy.cuda import nvrtc;print(nvrtc.getVersion())"
h5py:
  pip: h5py
  style: pip
  use: |
    python -c "import h5py;h5py.File('a.h5','w')['a']=[1]"
mpi4py:
  pip: mpi4py
  style: pip
  extra: 'depends_on("MPICH")'
  use: |
    mpirun -n 2 python -c "from mpi4py import MPI;print(MPI.COMM_WORLD.allreduce(1))" | grep 2
Biopython:
  pip: biopython
  style: pip
  use: |
    printf '>a\nACGTTGCATGCCGATAGCTAGCTAGGATCGATCGTAGCTAGCATCGATCAGCTACGACTAGC\n>b\nACGTTGCATGCCGATAGCTAGCTAGGATCGTTCGTAGCTAGCATCGATCAGCTACGACTAGC\n' >a.fa; python -c "from Bio import SeqIO,Align;a,b=SeqIO.parse('a.fa','fasta');print(Align.PairwiseAligner(scoring='blastn').score(a.seq,b.seq))"
numba:
  program: numba
  pip: numba
  style: pip
  use: |
    python -c "import numba;print(numba.njit(lambda x:x+1)(1))"
SAMtools:
  program: samtools
  debian: samtools
  easyconfig:
    sanity_check_commands: [samtools version]
    sanity_check_paths: {dirs: [], files: [bin/samtools]}
  use: |
    printf '>a\nACGTTGCATGCCGATAGCTAGCTAGGATCGATCGTAGCTAGCATCGATCAGCTACGACTAGC\n>b\nACGTTGCATGCCGATAGCTAGCTAGGATCGTTCGTAGCTAGCATCGATCAGCTACGACTAGC\n' >a.fa; samtools faidx a.fa; printf '@SQ\tSN:a\tLN:60\n' | samtools sort -o a.bam
BCFtools:
  program: bcftools
  debian: bcftools
  easyconfig:
    modextrapaths: {BCFTOOLS_PLUGINS: lib/bcftools}
    sanity_check_commands: [bcftools --version]
    sanity_check_paths: {dirs: [], files: [bin/bcftools]}
  use: |
    printf '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="g">\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts\n1\t5\t.\tA\tC\t9\t.\t.\tGT\t0/1\n' >a.vcf; bcftools view -Ob a.vcf -o a.bcf; bcftools +counts a.bcf
BWA:
  program: bwa
  debian: bwa
  easyconfig:
    sanity_check_paths: {dirs: [], files: [bin/bwa]}
  use: |
    printf '>a\nACGTTGCATGCCGATAGCTAGCTAGGATCGATCGTAGCTAGCATCGATCAGCTACGACTAGC\n>b\nACGTTGCATGCCGATAGCTAGCTAGGATCGTTCGTAGCTAGCATCGATCAGCTACGACTAGC\n' >a.fa; bwa index a.fa; bwa mem a.fa a.fa
Bowtie2:
  program: bowtie2
  debian: bowtie2
  easyconfig:
    sanity_check_commands: [bowtie2 --help, bowtie2-build --help]
    sanity_check_paths: {dirs: [], files: [bin/bowtie2, bin/bowtie2-build]}
  use: |
    printf '>a\nACGTTGCATGCCGATAGCTAGCTAGGATCGATCGTAGCTAGCATCGATCAGCTACGACTAGC\n>b\nACGTTGCATGCCGATAGCTAGCTAGGATCGTTCGTAGCTAGCATCGATCAGCTACGACTAGC\n' >a.fa; bowtie2-build a.fa i; bowtie2 -f -x i -U a.fa
minimap2:
  program: minimap2
  debian: minimap2
  easyconfig:
    sanity_check_commands: [minimap2 --help]
    sanity_check_paths: {dirs: [], files: [bin/minimap2]}
  use: |
    printf '>a\nACGTTGCATGCCGATAGCTAGCTAGGATCGATCGTAGCTAGCATCGATCAGCTACGACTAGC\n>b\nACGTTGCATGCCGATAGCTAGCTAGGATCGTTCGTAGCTAGCATCGATCAGCTACGACTAGC\n' >a.fa; minimap2 -a a.fa a.fa
HMMER:
  program: hmmsearch
  debian: hmmer
  easyconfig:
    sanity_check_commands: [hmmsearch -h]
    sanity_check_paths: {dirs: [], files: [bin/hmmbuild, bin/hmmsearch]}
  use: |
    printf '>a\nACGTTGCATGCCGATAGCTAGCTAGGATCGATCGTAGCTAGCATCGATCAGCTACGACTAGC\n>b\nACGTTGCATGCCGATAGCTAGCTAGGATCGTTCGTAGCTAGCATCGATCAGCTACGACTAGC\n' >a.fa; hmmbuild --dna --informat afa a.hmm a.fa; hmmsearch a.hmm a.fa
BLAST+:
  program: blastn
  debian: ncbi-blast+
  easyconfig:
    modextrapaths: {LD_LIBRARY_PATH: lib/ncbi-blast+}
    sanity_check_commands: [blastn -version]
    sanity_check_paths: {dirs: [], files: [bin/blastn, bin/blastp, bin/makeblastdb]}
  use: |
    printf '>a\nACGTTGCATGCCGATAGCTAGCTAGGATCGATCGTAGCTAGCATCGATCAGCTACGACTAGC\n>b\nACGTTGCATGCCGATAGCTAGCTAGGATCGTTCGTAGCTAGCATCGATCAGCTACGACTAGC\n' >a.fa; makeblastdb -in a.fa -dbtype nucl; blastn -db a.fa -query a.fa
MAFFT:
  program: mafft
  debian: mafft
  without_libraries: true
  easyconfig:
    modextrapaths: {MAFFT_BINARIES: lib/mafft/lib/mafft}
    sanity_check_paths: {dirs: [], files: [bin/mafft]}
  use: |
    printf '>a\nACGTTGCATGCCGATAGCTAGCTAGGATCGATCGTAGCTAGCATCGATCAGCTACGACTAGC\n>b\nACGTTGCATGCCGATAGCTAGCTAGGATCGTTCGTAGCTAGCATCGATCAGCTACGACTAGC\n' >a.fa; mafft a.fa | grep '>b'
VCFtools:
  program: vcftools
  debian: vcftools
  easyconfig:
    modextrapaths: {PERL5LIB: share/perl5}
    sanity_check_commands: [vcftools --version]
    sanity_check_paths: {dirs: [], files: [bin/vcftools]}
  use: |
    printf '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="g">\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts\n1\t5\t.\tA\tC\t9\t.\t.\tGT\t0/1\n' >a.vcf; vcftools --vcf a.vcf --freq; vcf-to-tab <a.vcf
Clustal-Omega:
  program: clustalo
  debian: clustalo
  easyconfig:
    sanity_check_commands: [clustalo --help]
    sanity_check_paths: {dirs: [], files: [bin/clustalo]}
  use: |
    printf '>a\nACGTTGCATGCCGATAGCTAGCTAGGATCGATCGTAGCTAGCATCGATCAGCTACGACTAGC\n>b\nACGTTGCATGCCGATAGCTAGCTAGGATCGTTCGTAGCTAGCATCGATCAGCTACGACTAGC\n' >a.fa; clustalo -i a.fa
GLPK:
  program: glpsol
  debian: glpk-utils libglpk40 libglpk-dev
  easyconfig:
    sanity_check_commands: [glpsol --help]
    sanity_check_paths: {dirs: [], files: [bin/glpsol]}
  use: |
    printf 'max\n x\nst\n x<=1\nend\n' >a.lp; glpsol --lp a.lp
libxc:
  debian: libxc-dev libxc9
  easyconfig:
    sanity_check_paths: {dirs: [include], files: []}
  use: |
    cat >t.c <<'Z'
    #include <xc.h>
    int main(){xc_func_type f;return xc_func_init(&f,1,1);}
    Z
    gcc t.c -o t -lxc; ./t
htop:
  program: htop
  debian: htop
  easyconfig:
    sanity_check_commands: [htop --version]
    sanity_check_paths: {dirs: [], files: [bin/htop]}
  use: |
    echo q | TERM=xterm htop -n 1 >/dev/null || htop --sort-key help
nano:
  program: nano
  debian: nano
  easyconfig:
    sanity_check_commands: [nano --version]
    sanity_check_paths: {dirs: [], files: [bin/nano]}
  use: |
    nano --help
NASM:
  program: nasm
  debian: nasm
  easyconfig:
    sanity_check_commands: [nasm --version]
    sanity_check_paths: {dirs: [], files: [bin/nasm]}
  use: |
    echo 'mov ax,1' >a.s; nasm a.s
pigz:
  program: pigz
  debian: pigz
  easyconfig:
    sanity_check_commands: [pigz -V]
    sanity_check_paths: {dirs: [], files: [bin/pigz]}
  use: |
    echo a | pigz | unpigz
Perl-bundle:
  debian: libjson-perl libtext-csv-xs-perl libdbi-perl
  easyconfig:
    modextrapaths: {PERL5LIB: [share/perl5, lib/perl5/5.36]}
    sanity_check_paths: {dirs: [share/perl5], files: []}
  use: |
    perl -MJSON -MText::CSV_XS -MDBI -e 'print encode_json([Text::CSV_XS->new->combine(1)])'
CGAL:
  debian: libcgal-dev
  without_libraries: true
  easyconfig:
    sanity_check_paths: {dirs: [include/CGAL], files: []}
  use: |
    cat >t.cpp <<'Z'
    #include <CGAL/version.h>
    #include <CGAL/version_macros.h>
    int main(){}
    Z
    g++ t.cpp -o t ; ./t
hdf5-serial:
  program: h5dump
  debian: hdf5-tools
  easyconfig:
    sanity_check_commands: [h5dump --version]
    sanity_check_paths: {dirs: [], files: [bin/h5dump, bin/h5import, bin/h5ls]}
  use: |
    h5mkgrp a.h5 g; h5dump a.h5
netcdf-serial:
  program: ncdump
  debian: netcdf-bin
  easyconfig:
    sanity_check_paths: {dirs: [], files: [bin/ncdump, bin/ncgen]}
  use: |
    echo 'netcdf a {dimensions: x=2; variables: float v(x); data: v=1,2;}' >a.cdl; ncgen -k nc4 -o a.nc a.cdl; ncdump a.nc
Trimmomatic:
  debian: trimmomatic libjbzip2-java
  without_libraries: true
  easyconfig:
    sanity_check_paths: {dirs: [share/java], files: []}
  use: |
    module load Java; printf '@a\nACGT\n+\nIIII\n' >a.fq; java -cp "$EBROOTTRIMMOMATIC/share/java/*" org.usadellab.trimmomatic.Trimmomatic SE -phred33 a.fq b.fq MINLEN:2
