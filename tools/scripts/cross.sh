#!/usr/bin/env bash
# On Debian or Ubuntu: cross-compiles the libraries and opencl-bench, with warnings as errors.
#   tools/scripts/cross.sh [aarch64] [mingw]
# The results are installed in build-cross/TARGET/install. CJSON_SOURCE may name a folder with
# cJSON.c and cJSON.h; otherwise the distribution's source package is fetched.
. "$(dirname "$0")/common.sh"

work=$PWD/build-cross

# apt runs on lists of its own, so the system's settings stay as they are.
fetch_cjson() {
    local apt=$work/apt file
    mkdir -p "$apt/sources" "$apt/lists/partial" "$work/cjson"
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/{debian,ubuntu}.sources; do
        [[ ! -f $file ]] ||
            sed 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$file" >"$apt/sources/${file##*/}"
    done
    local options=(-qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$apt/sources"
        -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt")
    apt-get "${options[@]}" update
    (cd "$apt" && apt-get "${options[@]}" source --download-only cjson)
    tar -xf "$apt"/cjson_*.orig.tar.* -C "$work/cjson" --strip-components=1
}

# prepare_root ROOT TRIPLE OPENCL_LINK_OPTION...
# The OpenCL library here has only the functions' names. The target's own loader takes its place.
prepare_root() {
    local root=$1 triple=$2
    mkdir -p "$root/include/cjson" "$root/lib"
    cp -r /usr/include/CL /usr/include/xxhash.h "$root/include"
    cp "$CJSON_SOURCE/cJSON.h" "$root/include/cjson"
    "$triple-gcc" -O2 -fPIC -DCJSON_HIDE_SYMBOLS -fvisibility=hidden -c "$CJSON_SOURCE/cJSON.c" \
        -o "$root/cJSON.o"
    "$triple-ar" rcs "$root/lib/libcjson.a" "$root/cJSON.o"
    grep -o '^cl[A-Za-z0-9]*' /usr/include/CL/cl.h | sort -u | sed 's/.*/void &(void) {}/' |
        "$triple-gcc" -shared -fPIC -x c - "${@:3}"
}

cross() {
    local root=$work/$1/root triple system link
    case $1 in
    aarch64)
        install_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross
        triple=aarch64-linux-gnu system=Linux
        link=(-o "$root/lib/libOpenCL.so" "-Wl,-soname,libOpenCL.so.1")
        ;;
    mingw)
        install_packages gcc-mingw-w64-x86-64-win32
        triple=x86_64-w64-mingw32 system=Windows
        link=(-o "$root/OpenCL.dll" "-Wl,--out-implib,$root/lib/libOpenCL.dll.a")
        ;;
    *)
        echo "There is no target \"$1\". The targets are aarch64 and mingw." >&2
        exit 2
        ;;
    esac
    prepare_root "$root" $triple "${link[@]}"
    build "$work/$1" install -DCMAKE_SYSTEM_NAME=$system -DCMAKE_SYSTEM_PROCESSOR="${triple%%-*}" \
        -DCMAKE_C_COMPILER=$triple-gcc -DCMAKE_C_FLAGS=-DCJSON_HIDE_SYMBOLS \
        -DCMAKE_FIND_ROOT_PATH="$root" -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY \
        -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY -DOpenCL_LIBRARY="$(echo "$root"/lib/libOpenCL.*)" \
        -DCMAKE_INSTALL_PREFIX="$work/$1/install" -DCMAKE_INSTALL_MESSAGE=NEVER \
        -DCLFUSE_TESTS=OFF -DCLFUSE_WERROR=ON
    file "$work/$1"/install/bin/*
}

install_packages cmake make file opencl-c-headers libxxhash-dev
if [[ -z ${CJSON_SOURCE:-} ]]; then
    CJSON_SOURCE=$work/cjson
    [[ -f $CJSON_SOURCE/cJSON.c ]] || fetch_cjson
fi
(($#)) || set -- aarch64 mingw
for target; do
    cross "$target"
done
