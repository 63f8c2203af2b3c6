# Small real uses with a known answer. `check --deep` runs each use whose files a module installs.
#
# programs, headers, libraries   The module must install all of these. A library is a glob. | separates alternatives.
# package                        Instead of those files, the module must install this Python package.
# run                            A bash script, which starts in an empty folder and stops at the first error.
#                                If it exits 77, the use does not apply, and its last line says why.
# answer                         A line that the script must print.
# cause                          The cause of a failure, if it is not use-failed.
# only_warns                     If the script stops with an error, that is only a warning: the software is still useful.
#
# A script can read these variables:
#
# $cc, $cxx, $fc   The compilers that users have with the module loaded.
# ${flags[@]}      The compiler's flags for the module's headers and libraries.
# $library         The path of the first library in `libraries`.
# $python          The Python that `package` is installed for.
# two_ranks        A function that starts its arguments as two MPI ranks.

known-answer:

  # Languages

  Python:
    programs: [python3]
    run: |
      cat >use.py <<'END'
      import importlib.util, json, math, subprocess
      # A build may leave these out. Those that it has must load.
      for name in "bz2 ctypes lzma sqlite3 ssl".split():
          if importlib.util.find_spec("_" + name):
              importlib.import_module(name)
      print(json.dumps(math.factorial(int(subprocess.check_output(["echo", "5"])))))
      END
      python3 use.py
    answer: 120

  Python's standard library:
    programs: [python3]
    run: python3 -c 'import ctypes, sqlite3, ssl, zlib; print(zlib.crc32(b"a"))'
    answer: 3904355907
    only_warns: true

  Perl:
    programs: [perl]
    run: perl -MPOSIX -MList::Util=sum -MData::Dumper -MFile::Temp -e 'print floor(sum 20.5, 21.9), "\n"'
    answer: 42

  R:
    programs: [Rscript]
    run: Rscript -e 'fit <- lm(y ~ x, data.frame(x = 1:3, y = c(3, 5, 7))); cat(round(c(coef(fit), det(diag(2) * 3))), "\n")'
    answer: 1 2 9

  Java:
    programs: [java, javac]
    run: |
      cat >Use.java <<'END'
      public class Use {
          public static void main(String[] args) {
              System.out.println(java.util.TimeZone.getTimeZone("Asia/Tokyo").getRawOffset() / 3600000);
          }
      }
      END
      javac -J-Xmx256m Use.java
      java -Xmx256m -cp . Use
    answer: 9

  Julia:
    programs: [julia]
    run: julia --startup-file=no -e 'using LinearAlgebra; println(round(Int, det([3.0 1.0; 1.0 2.0])))'
    answer: 5

  Octave:
    programs: [octave]
    run: octave --no-window-system --norc --quiet --eval 'printf("%d\n", round(mean(eig([2 1; 1 4]))))'
    answer: 3

  Go:
    programs: [go, gofmt]
    run: |
      echo 'package main; func main() { println(6 * 7) }' >use.go
      CGO_ENABLED=0 GOTOOLCHAIN=local GOCACHE=$PWD/cache go build -o use use.go
      ./use 2>&1
    answer: 42

  Rust:
    programs: [rustc, rustdoc]
    run: |
      if [ "$(command -v rustc)" -ef "$(command -v rustup)" ]; then
          echo 'rustup keeps its compilers for each user'; exit 77
      fi
      echo 'fn main() { println!("{}", (1..=6).product::<u32>()); }' >use.rs
      rustc use.rs
      ./use
    answer: 720

  Node.js:
    programs: [node]
    run: node -e 'console.log(require("crypto").createHash("sha256").update("abc").digest("hex").slice(0, 8))'
    answer: ba7816bf

  Ruby:
    programs: [ruby]
    run: ruby -rjson -rdigest -e 'puts Digest::SHA256.hexdigest(JSON.parse(%q(["abc"]))[0])[0, 8]'
    answer: ba7816bf

  Lua:
    programs: [lua]
    run: lua -e 'print(string.format("%d", 6 * 7))'
    answer: 42

  Tcl:
    programs: [tclsh]
    run: |
      echo 'puts [clock format 0 -gmt 1 -format %Y]' >use.tcl
      tclsh use.tcl
    answer: 1970

  OpenMP:
    programs: [gcc]
    libraries: [libgomp.so*]
    run: |
      cat >use.c <<'END'
      #include <omp.h>
      #include <stdio.h>
      int main(void) {
          int sum = 0;
          #pragma omp parallel num_threads(2) reduction(+: sum)
          sum += omp_get_thread_num() + 1;
          printf("%d\n", sum);
          return 0;
      }
      END
      gcc -fopenmp use.c -o use
      ./use
    answer: 3

  # Libraries

  BLAS:
    libraries: [libflexiblas.so|libopenblas.so|libmkl_rt.so|libblis.so|libblas.so]
    run: |
      cat >use.c <<'END'
      #include <stdio.h>
      void dgemm_();
      int main(void) {
          long two = 2;  /* It also serves where an integer has 32 bits. */
          double a[] = {1, 2, 3, 4}, c[4], one = 1, zero = 0;
          dgemm_("N", "N", &two, &two, &two, &one, a, &two, a, &two, &zero, c, &two);
          printf("%g %g %g %g\n", c[0], c[1], c[2], c[3]);
          return 0;
      }
      END
      $cc -std=gnu99 use.c "${flags[@]}" "$library" -o use
      MKL_THREADING_LAYER=sequential ./use
    answer: 7 10 15 22

  LAPACK:
    libraries: [libflexiblas.so|libmkl_rt.so|liblapack.so|libopenblas.so]
    run: |
      [[ $library != *openblas* ]] || grep -q dgesv_ "$library" || { echo 'it is built without LAPACK'; exit 77; }
      cat >use.c <<'END'
      #include <stdio.h>
      void dgesv_();
      int main(void) {
          long one = 1, two = 2, pivots[2], error = 0;  /* They also serve where an integer has 32 bits. */
          double a[] = {3, 1, 1, 2}, b[] = {9, 8};
          dgesv_(&two, &one, a, &two, pivots, b, &two, &error);
          printf("%g %g\n", b[0], b[1]);
          return 0;
      }
      END
      $cc -std=gnu99 use.c "${flags[@]}" "$library" -o use
      MKL_THREADING_LAYER=sequential ./use
    answer: 2 3

  FFTW:
    headers: [fftw3.h|fftw3.f03]
    libraries: [libfftw3.*]
    run: |
      cat >use.c <<'END'
      #include <fftw3.h>
      int main(void) {
          double in[] = {1, 2, 3, 4};
          fftw_complex out[3];
          fftw_execute(fftw_plan_dft_r2c_1d(4, in, out, FFTW_ESTIMATE));
          printf("%g %g %g\n", out[0][0], out[1][0], out[1][1]);
          return 0;
      }
      END
      $cc use.c "${flags[@]}" -lfftw3 -lm -o use
      ./use
    answer: 10 -2 2

  GSL:
    headers: [gsl/gsl_version.h]
    libraries: [libgsl.*, libgslcblas.*]
    run: |
      cat >use.c <<'END'
      #include <gsl/gsl_sf_gamma.h>
      #include <stdio.h>
      int main(void) { printf("%g\n", gsl_sf_gamma(6)); return 0; }
      END
      $cc use.c "${flags[@]}" -lgsl -lgslcblas -lm -o use
      ./use
    answer: 120

  Boost:
    headers: [boost/version.hpp]
    libraries: [libboost_program_options.so]
    run: |
      cat >use.cpp <<'END'
      #include <boost/program_options/parsers.hpp>
      #include <cstdio>
      int main() { std::puts(boost::program_options::split_unix("a 'b c' d")[1].c_str()); }
      END
      $cxx use.cpp "${flags[@]}" -lboost_program_options -o use
      # Boost may come from a newer compiler than $cxx, and then needs that compiler's C++ library.
      LD_PRELOAD=$(ldd "$library" | grep -o '/\S*/libstdc++\S*' || :) ./use
    answer: b c

  HDF5:
    programs: [h5import, h5dump]
    run: |
      echo 3 1 4 >numbers
      h5import numbers -dims 3 -path data -type TEXTIN -size 32 -o plain.h5
      h5repack -f GZIP=1 plain.h5 packed.h5
      h5dump -d data packed.h5
    answer: '(0): 3, 1, 4'

  netCDF:
    programs: [ncgen, ncdump]
    run: |
      echo 'netcdf use { dimensions: x = 3; variables: int v(x); data: v = 3, 1, 4; }' >use.cdl
      # The format of netCDF-4 goes through HDF5, if the build has that.
      if [ "$(nc-config --has-nc4 2>/dev/null)" = yes ]; then kind=3; else kind=1; fi
      ncgen -k $kind -o use.nc use.cdl
      ncdump use.nc
    answer: v = 3, 1, 4 ;

  netCDF-Fortran:
    headers: [netcdf.mod]
    libraries: [libnetcdff.so]
    run: |
      cat >use.f90 <<'END'
      use netcdf
      integer :: file, x, length
      if (nf90_create("use.nc", nf90_clobber, file) /= 0) stop 1
      if (nf90_def_dim(file, "x", 42, x) /= 0) stop 1
      if (nf90_inquire_dimension(file, x, len=length) /= 0) stop 1
      print *, length
      end
      END
      if ! $fc use.f90 "${flags[@]}" -lnetcdff -o use 2>log; then
          # Users must load the compiler that built it. It is a fault if the module loads another gfortran.
          grep -qE 'not a GNU Fortran module|Unexpected EOF' log && echo 'gfortran did not build it' && exit 77
          grep -q 'different version' log && [ "$(command -v $fc)" -ef /usr/bin/$fc ] &&
              echo "the OS's gfortran did not build it" && exit 77
          cat log >&2; exit 1
      fi
      ./use
    answer: 42

  # Python packages

  numpy:
    package: numpy
    run: $python -c 'import numpy as n; print("%.0f %.0f" % (n.linalg.det([[3, 1], [1, 2]]), n.fft.fft([1, 2, 3])[0].real))'
    answer: 5 6

  SciPy:
    package: scipy
    run: |
      $python -c 'from scipy import integrate, linalg
      print("%.0f %.0f" % (integrate.quad(lambda x: x * x, 0, 3)[0], linalg.solve([[3, 1], [1, 2]], [9, 8])[1]))'
    answer: 9 3

  pandas:
    package: pandas
    run: $python -c 'import pandas; print(pandas.DataFrame({"k":[0, 1, 0], "v":[1, 2, 3]}).groupby("k").v.sum()[0])'
    answer: 4

  matplotlib:
    package: matplotlib
    run: |
      MPLBACKEND=agg $python -c 'from matplotlib import pyplot; pyplot.plot([1, 2]); pyplot.savefig("use.png")'
      head -c 4 use.png | tail -c 3
    answer: PNG

  h5py:
    package: h5py
    run: |
      $python -c 'import h5py; file = h5py.File("use.h5", "w"); file["v"] = [3, 1, 4]; file.close()
      print(h5py.File("use.h5", "r")["v"][:].sum())'
    answer: 8

  mpi4py:
    package: mpi4py
    run: $python -c 'import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.Get_version()[0] > 1)'
    answer: 'True'

  mpi4py on two ranks:
    package: mpi4py
    run: |
      two_ranks $python -c 'from mpi4py import MPI; world = MPI.COMM_WORLD; total = world.allreduce(world.rank + 1)
      if world.rank == 0: print("rank 0 of %d, sum %d" % (world.size, total))'
    answer: rank 0 of 2, sum 3
    only_warns: true

  PyTorch:
    package: torch
    run: $python -c 'import torch; print(int(torch.conv1d(torch.ones(1, 2, 3), torch.ones(1, 2, 3))))'
    answer: 6

  JAX:
    package: jax
    run: JAX_PLATFORMS=cpu $python -c 'import jax; print(int(jax.jit(lambda x:x @ x)(jax.numpy.arange(4.0))))'
    answer: 14

  TensorFlow:
    package: tensorflow
    run: $python -c 'import tensorflow as tf; print(int(tf.reduce_sum(tf.nn.conv1d(tf.ones([1, 3, 2]), tf.ones([3, 2, 1]), 1, "VALID"))))'
    answer: 6

  # Tools and applications

  CMake:
    programs: [cmake]
    run: |
      echo 'cmake_minimum_required(VERSION ${CMAKE_MAJOR_VERSION}.${CMAKE_MINOR_VERSION})
      project(use C)
      include(CheckTypeSize)
      check_type_size("char[42]" SIZE BUILTIN_TYPES_ONLY)
      message(STATUS "size ${SIZE}")' >CMakeLists.txt
      command -v make >/dev/null || { echo 'neither the module nor the OS has make'; exit 77; }
      CC=$cc cmake .
    answer: -- size 42

  git:
    programs: [git]
    run: |
      git init -q one
      cd one
      echo 42 >file
      git add file
      git -c user.name=use -c user.email=use@localhost commit -qm use
      git clone -q "file://$PWD" ../two
      cat ../two/file
    answer: 42

  Subversion:
    programs: [svn, svnadmin]
    run: |
      svnadmin create repository
      svn checkout "file://$PWD/repository" copy
    answer: Checked out revision 0.

  FFmpeg:
    programs: [ffmpeg]
    run: |
      head -c 2000 /dev/zero >silence
      ffmpeg -nostdin -loglevel error -f s16le -ar 8000 -i silence use.flac
      ffmpeg -nostdin -loglevel error -i use.flac -f s16le - | wc -c
    answer: 2000

  GROMACS:
    programs: [gmx]
    run: |
      gmx -quiet solvate -cs spc216.gro -box 1.86206 -o water.gro
      sed -n 2p water.gro
    answer: 648

  SAMtools:
    programs: [samtools]
    run: |
      printf '@SQ\tSN:a\tLN:9\nread\t0\ta\t1\t9\t2M\t*\t0\t0\tAC\t*\n' | samtools view -Sb - >use.bam
      samtools view -c use.bam
    answer: 1

  GDAL:
    programs: [gdaltransform]
    run: echo 1 0 | gdaltransform -s_srs EPSG:4326 -t_srs EPSG:3857 | cut -d. -f1
    answer: 111319

# These uses need no network. They show that a TLS client has certificates with which to verify a server.
tls-certificates:

  curl:
    programs: [curl]
    run: |
      curl --version | grep -q '^Protocols:.* https' || { echo 'it is built without HTTPS'; exit 77; }
      # curl connects to its own port. That is enough to make it read its certificates.
      port=$((20000 + RANDOM % 10000))
      curl -sSv --noproxy '*' --max-time 5 --local-port $port https://127.0.0.1:$port >log 2>&1 || status=$?
      if [ "$status" = 77 ]; then grep '^curl:' log >&2; exit 1; fi
      places=$(sed -n 's/^\* *CA\(file\|path\): \(\/.*\)/\2/p' log)
      [ "$places" ] || { echo 'it does not say where its certificates are'; exit 77; }
      [ "$(find -L $places -type f -size +0 -print -quit 2>/dev/null)" ] || { echo no certificate in $places >&2; exit 1; }
      echo found
    answer: found
    cause: certificates-missing

  OpenSSL:
    programs: [openssl]
    run: |
      folder=$(openssl version -d | cut -d'"' -f2)
      places="${SSL_CERT_FILE:-$folder/cert.pem} $(echo "${SSL_CERT_DIR:-$folder/certs}" | tr : ' ')"
      [ "$(find -L $places -type f -size +0 -print -quit 2>/dev/null)" ] || { echo no certificate in $places >&2; exit 1; }
      echo found
    answer: found
    cause: certificates-missing

  Python's ssl:
    programs: [python3]
    run: |
      python3 -c 'import ssl' 2>/dev/null || { echo 'it has no ssl that loads'; exit 77; }
      python3 -c 'import glob, ssl, sys
      paths = ssl.get_default_verify_paths()
      if not (ssl.create_default_context().cert_store_stats()["x509"] or glob.glob("%s/*.0" % paths.capath)):
          sys.exit("no certificate in %s %s" % (paths.openssl_cafile, paths.openssl_capath))
      print("found")'
    answer: found
    cause: certificates-missing

  Java's trust store:
    programs: [java, javac]
    run: |
      cat >Use.java <<'END'
      import javax.net.ssl.*;
      public class Use {
          public static void main(String[] args) throws Exception {
              TrustManagerFactory factory = TrustManagerFactory.getInstance("PKIX");
              factory.init((java.security.KeyStore) null);
              int count = ((X509TrustManager) factory.getTrustManagers()[0]).getAcceptedIssuers().length;
              System.out.println(count > 0 ? "found" : "no certificate in lib/security/cacerts");
          }
      }
      END
      javac -J-Xmx256m Use.java || { echo 'javac does not work'; exit 77; }
      java -Xmx256m -cp . Use
    answer: found
    cause: certificates-missing

# These uses run on an idle GPU. ${kernel[@]} is a program that launches one kernel and prints last=93.
gpu-use:

  cuBLAS:
    programs: [nvcc]
    headers: [cublas_v2.h]
    run: |
      cat >use.c <<'END'
      #include <cublas_v2.h>
      #include <cuda_runtime.h>
      #include <stdio.h>
      #define TRY(call) if ((status = call)) return fprintf(stderr, "error %d from %s\n", status, #call), 1
      int main(void) {
          float a[] = {1, 2, 3, 4}, one = 1, zero = 0, *d;
          int status;
          cublasHandle_t blas;
          TRY(cudaMalloc((void **)&d, 2 * sizeof a));
          TRY(cudaMemcpy(d, a, sizeof a, cudaMemcpyHostToDevice));
          TRY(cublasCreate(&blas));
          TRY(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, d, 2, d, 2, &zero, d + 4, 2));
          TRY(cudaMemcpy(a, d + 4, sizeof a, cudaMemcpyDeviceToHost));
          printf("%g %g %g %g\n", a[0], a[1], a[2], a[3]);
          return 0;
      }
      END
      nvcc use.c "${flags[@]}" -lcublas -o use
      ./use
    answer: 7 10 15 22

  cuFFT:
    programs: [nvcc]
    headers: [cufft.h]
    run: |
      cat >use.c <<'END'
      #include <cuda_runtime.h>
      #include <cufft.h>
      #include <stdio.h>
      #define TRY(call) if ((status = call)) return fprintf(stderr, "error %d from %s\n", status, #call), 1
      int main(void) {
          cufftComplex a[] = {{1, 0}, {2, 0}, {3, 0}, {4, 0}}, *d;
          int status;
          cufftHandle plan;
          TRY(cudaMalloc((void **)&d, sizeof a));
          TRY(cudaMemcpy(d, a, sizeof a, cudaMemcpyHostToDevice));
          TRY(cufftPlan1d(&plan, 4, CUFFT_C2C, 1));
          TRY(cufftExecC2C(plan, d, d, CUFFT_FORWARD));
          TRY(cudaMemcpy(a, d, sizeof a, cudaMemcpyDeviceToHost));
          printf("%.0f %.0f %.0f\n", a[0].x, a[1].x, a[1].y);
          return 0;
      }
      END
      nvcc use.c "${flags[@]}" -lcufft -o use
      ./use
    answer: 10 -2 2

  NVRTC:
    programs: [nvcc]
    headers: [nvrtc.h]
    run: |
      cat >use.c <<'END'
      #include <cuda.h>
      #include <cuda_runtime.h>
      #include <nvrtc.h>
      #include <stdio.h>
      #define TRY(call) if ((status = call)) return fprintf(stderr, "error %d from %s\n", status, #call), 1
      /* Machine code needs no driver as new as the toolkit. NVRTC can make it from CUDA 11.1. */
      #if CUDA_VERSION < 11010
      #define TARGET "compute"
      #define nvrtcGetCUBIN nvrtcGetPTX
      #else
      #define TARGET "sm"
      #endif
      int main(void) {
          static char code[1 << 20], option[40], log[1 << 16];
          const char *options[] = {option};
          int status, major, minor, answer, *d;
          void *arguments[] = {&d};
          nvrtcProgram program;
          CUmodule module;
          CUfunction kernel;
          TRY(cudaMalloc((void **)&d, sizeof answer));
          TRY(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
          TRY(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0));
          sprintf(option, "-arch=" TARGET "_%d%d", major, minor);
          TRY(nvrtcCreateProgram(&program, "extern \"C\" __global__ void k(int *p) { *p = 42; }", 0, 0, 0, 0));
          if (nvrtcCompileProgram(program, 1, options)) return nvrtcGetProgramLog(program, log), fputs(log, stderr), 1;
          TRY(nvrtcGetCUBIN(program, code));
          TRY(cuModuleLoadData(&module, code));
          TRY(cuModuleGetFunction(&kernel, module, "k"));
          TRY(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0));
          TRY(cudaMemcpy(&answer, d, sizeof answer, cudaMemcpyDeviceToHost));
          printf("%d\n", answer);
          return 0;
      }
      END
      nvcc use.c "${flags[@]}" -lnvrtc -lcuda -o use
      ./use
    answer: 42

  CUPTI:
    programs: [nvcc]
    headers: [cupti.h]
    run: |
      cat >use.c <<'END'
      #include <cuda_runtime.h>
      #include <cupti.h>
      #include <stdio.h>
      #define TRY(call) if ((status = call)) return fprintf(stderr, "error %d from %s\n", status, #call), 1
      static int calls;
      static void count(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *call) { calls++; }
      int main(void) {
          CUpti_SubscriberHandle subscriber;
          void *d;
          int status = cuptiSubscribe(&subscriber, count, 0);
          if (status == 35) return puts("the driver reserves CUPTI for admins"), 77;
          if (status) return fprintf(stderr, "error %d from cuptiSubscribe\n", status), 1;
          TRY(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API));
          TRY(cudaMalloc(&d, 4));
          puts(calls ? "CUPTI saw the call" : "CUPTI saw no call");
          return 0;
      }
      END
      nvcc use.c "${flags[@]}" -lcupti -o use
      ./use
    answer: CUPTI saw the call

  compute-sanitizer:
    programs: [compute-sanitizer]
    run: compute-sanitizer --error-exitcode 1 "${kernel[@]}"
    answer: last=93

  nsys:
    programs: [nsys]
    run: |
      nsys profile -t cuda -s none --cpuctxsw=none -o trace "${kernel[@]}" 2>log || { cat log >&2; exit 1; }
      # nsys exits 0 with only a .qdstrm file if its importer lacks a library.
      if ! compgen -G 'trace.*rep' >/dev/null; then
          top=$(dirname "$(realpath "$(command -v nsys)")")/..
          importer=$(find "$top" -maxdepth 3 -name QdstrmImporter -print -quit)
          lacks=$(ldd "$importer" 2>/dev/null | awk '/not found/ { print $1 }' | sort -u) || :
          echo error: nsys wrote no report ${lacks:+"since its importer cannot find" $lacks} >&2
          exit 1
      fi
    answer: last=93
    cause: nsys-no-report

  PyTorch:
    package: torch
    run: |
      cat >use.py <<'END'
      import sys, torch
      if not torch.version.cuda:
          print("it is not built for CUDA")
          sys.exit(77)
      images, weights = torch.ones(2, 8, 16, 16, device="cuda"), torch.ones(8, 8, 3, 3, device="cuda")
      features = torch.conv2d(images, weights)[0, 0]
      print(round(float((features @ features)[0, 0])), "on", features.device.type)
      END
      $python use.py
    answer: 72576 on cuda

  JAX:
    package: jax
    run: |
      cat >use.py <<'END'
      import glob, os, sys, jaxlib
      plug_ins = [path for folder in sys.path for path in glob.glob(folder + "/jax_plugins/xla_cuda*")]
      if not (plug_ins or glob.glob(os.path.dirname(jaxlib.__file__) + "/cuda/_*.so")):
          print("it is not built for CUDA")
          sys.exit(77)
      import jax, jax.numpy as numpy
      features = jax.lax.conv(numpy.ones((2, 8, 16, 16)), numpy.ones((8, 8, 3, 3)), (1, 1), "VALID")
      print(round(float(features[0, 0, 0, 0])), "on", jax.default_backend())
      END
      XLA_PYTHON_CLIENT_PREALLOCATE=false $python use.py
    answer: 72 on gpu

  TensorFlow:
    package: tensorflow
    run: |
      cat >use.py <<'END'
      import sys, tensorflow as tf
      if not tf.test.is_built_with_cuda():
          print("it is not built for CUDA")
          sys.exit(77)
      features = tf.nn.conv2d(tf.ones([2, 16, 16, 8]), tf.ones([3, 3, 8, 8]), 1, "VALID")
      print(round(float(features[0, 0, 0, 0])), "on", "gpu" if "GPU" in features.device else "cpu")
      END
      TF_FORCE_GPU_ALLOW_GROWTH=true $python use.py
    answer: 72 on gpu

  CuPy:
    package: cupy
    run: |
      cat >use.py <<'END'
      import sys, cupy
      if getattr(cupy.cuda.runtime, "is_hip", False):
          print("it is not built for CUDA")
          sys.exit(77)
      square = cupy.ElementwiseKernel("float32 x", "float32 y", "y = x * x", "square")
      numbers = square(cupy.arange(4, dtype="float32"))
      print(round(float(numbers.sum())), "on gpu")
      END
      $python use.py
    answer: 14 on gpu
