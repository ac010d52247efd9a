#!/usr/bin/env bash
# On Debian or Ubuntu: runs the tests on several OpenCL drivers, and installs those it lacks.
#   tools/drivers.sh [--small] [pocl] [pocl7] [intel] [rusticl] [oclgrind]
# --small replays only the small specs, which is all that Oclgrind ever runs. Drivers that Debian
# would register for the whole system, and conda-forge's, go under DRIVERS_DIR.
. "$(dirname "$0")/common.sh"

folder=${BUILD_DIR:-$PWD/build}
work=${DRIVERS_DIR:-$PWD/build-drivers}
bench=$folder/opencl-bench
unset CLFUSE_DEVICE CLFUSE_CORE OCL_ICD_FILENAMES

# Makes the ICD loader show only this library's devices.
use_library() {
    mkdir -p "$work/icd"
    echo "$1" >"$work/icd/only.icd"
    export OCL_ICD_VENDORS=$work/icd
}

# conda_install NAME PACKAGE
conda_install() {
    [[ ! -d $work/$1/etc/OpenCL/vendors ]] || return 0
    local conda
    conda=$(type -P micromamba mamba conda | head -n 1) || true
    [[ $conda ]] || { echo "$1 comes from conda-forge, and needs micromamba or conda." >&2; exit 2; }
    "$conda" create -q -y -p "$work/$1" --override-channels -c conda-forge "$2"
}

unpack_mesa() {
    [[ ! -d $work/mesa/usr ]] || return 0
    mkdir -p "$work/mesa"
    as_root apt-get update -qq || true
    (cd "$work/mesa" && apt-get download -qq mesa-opencl-icd)
    as_root apt-get satisfy -y -qq --no-install-recommends \
        "$(dpkg-deb -f "$work"/mesa/*.deb Depends)"
    dpkg-deb -x "$work"/mesa/*.deb "$work/mesa"
}

select_driver() {
    case $1 in
    pocl)
        use_library "$(cat /etc/OpenCL/vendors/pocl.icd)"
        ;;
    pocl7)
        conda_install pocl7 pocl-cpu=7
        use_library "$work/pocl7/lib/libpocl.so.2"
        ;;
    intel)
        conda_install intel intel-opencl-rt
        use_library "$(find "$work/intel" -name libintelocl.so | head -n 1)"
        ;;
    rusticl)
        unpack_mesa
        use_library "$(find "$work/mesa" -name libRusticlOpenCL.so.1)"
        export LP_CL=1 RUSTICL_ENABLE=llvmpipe
        ;;
    oclgrind)
        install_packages oclgrind
        use_library "$(dpkg -S liboclgrind-rt-icd.so | sed -n '1s/.* //p')"
        export OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1
        ;;
    *)
        echo "There is no driver \"$1\": there are pocl, pocl7, intel, rusticl and oclgrind." >&2
        exit 2
        ;;
    esac
}

# Oclgrind exits 0 whatever it finds, so anything on standard error is a failure.
replay_quietly() {
    local status=0
    echo "replay $*"
    "$bench" replay "$@" 2>"$work/stderr" || status=$?
    head -n 40 "$work/stderr"
    [[ $status == 0 && ! -s $work/stderr ]]
}

replay_small() {
    local status=0
    export XDG_CACHE_HOME=$folder/cache POCL_WORK_GROUP_SPECIALIZATION=0
    replay_quietly tests/cases tests/small || status=1
    replay_quietly tests/small --storage image --dtype f16 --layout nhwc --max-image 16 || status=1
    CLFUSE_CORE=portable replay_quietly tests/small/product*.json || status=1
    CLFUSE_CORE=cpu replay_quietly tests/small/product*.json || status=1
    return $status
}

try_driver() {
    select_driver "$1"
    "$bench" devices
    if [[ $small || $1 == oclgrind ]]; then replay_small; else run_tests "$folder"; fi
}

small=
[[ ${1:-} != --small ]] || { small=yes; shift; }
(($#)) || set -- pocl pocl7 intel rusticl oclgrind
install_basics
if [[ $small || $* == oclgrind ]]; then build "$folder" opencl-bench; else build "$folder" all; fi
run_steps try_driver "$@"
