#!/usr/bin/env bash
# On Debian or Ubuntu: runs the tests on several OpenCL drivers, and installs those it lacks.
#   tools/scripts/drivers.sh [--small | --subgroups] [pocl] [pocl7] [intel] [rusticl] [oclgrind]
# --small replays only the small specs, which is all that Oclgrind ever runs. --subgroups runs only
# test_other_gpus, on the two drivers that can. Drivers that Debian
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
        # CLBlast would bring in the system's C++ library first, which is too old for this driver.
        export LD_PRELOAD=$work/intel/lib/libstdc++.so.6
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

# Calls a command with each set of specs and flags. The last forces attention out of local memory.
each_small_set() {
    local status=0 tiled=(--storage image --dtype f16 --layout nhwc --max-image 16)
    "$@" tests/cases tests/small{,/long} docs/examples/{sharpen,distance,decode-step}.json || status=1
    "$@" tests/small "${tiled[@]}" || status=1
    "$@" tests/small/product*.json --core portable || status=1
    "$@" tests/small/product*.json docs/examples/decode-step.json --core cpu || status=1
    OCLGRIND_LOCAL_MEM_SIZE=2048 "$@" tests/small/attention.json || status=1
    return $status
}

# Oclgrind exits 0 whatever it finds, so there anything on standard error is a failure.
replay() {
    local status=0
    echo "replay $*"
    "$bench" replay "$@" 2>"$work/stderr" || status=$?
    head -n 40 "$work/stderr"
    [[ ! ${OCLGRIND_DATA_RACES:-} || ! -s $work/stderr ]] || status=1
    return $status
}

# Marks a copy of each portable template, and looks for the marks in the small sets' kernels. Specs
# have no run-time scalars, so they cannot reach scalar.cl; the simulator takes no address or chain,
# and has none of the vendors' instructions.
check_coverage() {
    local name names status=0
    rm -rf "$work/templates"
    cp -r templates "$work"
    names=$(cd templates && find . -name '*.cl' |
        grep -vE '/(nvidia|amd|intel|khr|matrix)/|/(scalar|address|chain|chain_table|byte_runs|block_levels)\.cl')
    for name in $names; do
        echo "mark($name)" >>"$work/templates/$name"
    done
    each_small_set "$bench" source --templates "$work/templates" >"$work/sources"
    for name in $names; do
        grep -qF "mark($name)" "$work/sources" || { echo "No small spec uses $name." && status=1; }
    done
    return $status
}

try_driver() {
    select_driver "$1"
    "$bench" devices
    if [[ $subgroups ]]; then
        # PoCL's usual way with barriers can take over a quarter of an hour on shuffles.
        POCL_WORK_GROUP_METHOD=cbs "$folder/tests/test_other_gpus"
        [[ $1 != pocl7 ]] || timeout 120 "$bench" replay tests/small/product-dots.json --core portable
    elif [[ $small || $1 == oclgrind ]]; then
        export XDG_CACHE_HOME=$folder/cache POCL_WORK_GROUP_SPECIALIZATION=0
        each_small_set replay
        [[ $1 != oclgrind ]] || check_coverage
    else
        run_tests "$folder"
    fi
}

small='' subgroups=''
[[ ${1:-} != --subgroups ]] || { subgroups=yes; set -- intel pocl7; }
[[ ${1:-} != --small ]] || { small=yes; shift; }
(($#)) || set -- pocl pocl7 intel rusticl oclgrind
install_basics
if [[ $small || $* == oclgrind ]]; then build "$folder" opencl-bench; else build "$folder" all; fi
run_steps try_driver "$@"
