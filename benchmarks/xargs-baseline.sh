#!/bin/bash
# usage: xargs-baseline.sh TREE
# What a careful admin writes: load each module, find its program under its root, run it.
export MODULEPATH=$1/modules/all LMOD_SHORT_TIME=86400
. "${LMOD_INIT:-/usr/share/lmod/lmod/init/bash}"
one() {
  local name=${1%%/*}; local root=EBROOT${name^^}
  module load "$1" && p=$(which "$2") && [[ $p == "${!root}"/* ]] && timeout 10 "$p" --version >/dev/null &&
    echo "PASS $1" || echo "FAIL $1"
}
export -f one
xargs -P"$(nproc)" -L1 bash -c 'one "$@"' _ <"$1/list.txt"
