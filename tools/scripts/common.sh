# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the root of the repository.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

jobs=${JOBS:-$(getconf _NPROCESSORS_ONLN)}

as_root() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive "$@"
}

# Installs those of the named Debian packages that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt-get here. Install the equivalents of: $*" >&2
        return
    fi
    local missing=() package
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    as_root apt-get update -qq || echo "Going on with the package lists that there are." >&2
    as_root apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# All that building and testing need, with PoCL so that there is a device.
install_basics() {
    install_packages build-essential cmake pkg-config git file python3 ocl-icd-opencl-dev \
        pocl-opencl-icd libcjson-dev libxxhash-dev libcmocka-dev
}

# build FOLDER TARGET [CMAKE_OPTION...]
build() {
    cmake -S . -B "$1" --log-level=WARNING "${@:3}" && cmake --build "$1" -j "$jobs" --target "$2"
}

# run_tests FOLDER [CTEST_OPTION...]
run_tests() {
    (cd "$1" && ctest -j "$jobs" --output-on-failure --no-tests=error "${@:2}")
}

# run_steps COMMAND NAME...
# Runs COMMAND for each name, going on after a failure, and ends with a table of the outcomes.
run_steps() {
    local name start status failed=0 table=""
    for name in "${@:2}"; do
        printf '\n== %s\n' "$name"
        start=$SECONDS
        # Inside a condition, bash would ignore `set -e`.
        set +e
        (
            set -e
            "$1" "$name"
        )
        status=$?
        set -e
        local outcome=passed
        ((status == 0)) || outcome=FAILED failed=1
        table+=$(printf '\n%-10s %s in %d s' "$name" $outcome $((SECONDS - start)))
    done
    echo "$table"
    return $failed
}
