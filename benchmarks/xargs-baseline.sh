#!/bin/bash
# usage: xargs-baseline.sh TREE [LIST]      (LIST is TREE/list.txt unless given)
# The script that a careful admin would write, for comparison with modproof.
# It loads each module after its parents, finds the module's program below its root, and runs that program.
export MODULEPATH=$1/modules/all LMOD_SHORT_TIME=86400
[[ -d $MODULEPATH/Core ]] && MODULEPATH+=/Core
. "${LMOD_INIT:-/usr/share/lmod/lmod/init/bash}"
one() { # MODULE PROGRAM [PARENT...]
  local name=${1%%/*}
  name=${name//-/MIN} name=${name//+/PLUS} name=${name//./}
  local root=EBROOT${name^^}
  module load "${@:3}" "$1" && p=$(which "$2") && [[ $p == "${!root}"/* ]] &&
    timeout 10 "$p" --version >/dev/null && echo "PASS $1" || echo "FAIL $1"
}
export -f one
xargs -P"$(nproc)" -L1 bash -c 'one "$@"' _ <"${2:-$1/list.txt}"
