#!/usr/bin/env bash
# Programs outside the checkout build and run against what is installed, packaged or fetched.
set -euo pipefail
for tool in cmake cc c++ pkg-config git nm readelf; do
    command -v $tool >/dev/null || { echo "skipped: there is no $tool"; exit 77; }
done
if [[ ! -f ${CLFUSE_BUILD_DIR:-}/cmake_install.cmake || -n ${CLFUSE_SANITIZE:-} ]]; then
    echo "skipped: it needs CLFUSE_BUILD_DIR to be a build without sanitizers"
    exit 77
fi

source=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r tests/consumer "$work"
cd "$work"
prefix=$work/moved

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

expect_result() {
    [[ $("$1") == "0 0 1 3" ]] || fail "$1 gives a wrong result"
}

build_consumers() {
    cmake -S consumer -B "$1" "$2" >/dev/null
    cmake --build "$1" -j 2 >/dev/null
    for program in "$1"/{c,cpp}_clfuse{,_static}; do
        expect_result "$program"
    done
}

echo "install"
cmake --install "$CLFUSE_BUILD_DIR" --prefix "$work/installed" >/dev/null
mv installed moved
lib=$(dirname "$(find "$prefix" -name libclfuse.a)")
[[ $(readelf -d "$lib/libclfuse.so") == *"soname: [libclfuse.so."[0-9]* ]] || fail "no soname"
[[ -s $prefix/share/man/man1/opencl-bench.1 ]] || fail "no man page"
if grep -rIlF "$source/" "$prefix"; then fail "those files name the source tree"; fi
cp "$source/tests/cases/conv1d-padded.json" .
"$prefix/bin/opencl-bench" replay conv1d-padded.json

echo "symbols"
cat "$prefix"/include/clfuse/*.h | tr '\n' ' ' | grep -o 'CLF_API [a-z][^(;#]*(' |
    sed 's/.*[ *]//; s/($//' | sort >declared
nm -D --defined-only "$lib/libclfuse.so" | awk '{print $3}' | sort >exported
diff declared exported || fail "the shared library does not export just what the headers declare"
if nm -g --defined-only "$lib/libclfuse.a" | awk 'NF == 3 {print $3}' | grep -v '^clf_'; then
    fail "the static library defines those names"
fi

echo "find_package"
build_consumers found -DCMAKE_PREFIX_PATH="$prefix"

echo "pkg-config"
export PKG_CONFIG_PATH=$lib/pkgconfig
read -ra shared < <(pkg-config --cflags --libs clfuse)
read -ra static < <(pkg-config --cflags --libs --static clfuse | sed 's/-lclfuse/-l:libclfuse.a/')
cc consumer/main.c -o plain_c "${shared[@]}"
c++ -x c++ consumer/main.c -o plain_cpp "${shared[@]}"
cc consumer/main.c -o plain_static "${static[@]}"
LD_LIBRARY_PATH=$lib:${LD_LIBRARY_PATH:-} expect_result ./plain_c
LD_LIBRARY_PATH=$lib:${LD_LIBRARY_PATH:-} expect_result ./plain_cpp
expect_result ./plain_static

echo "FetchContent"
git init -q -b main repository
cp -r "$source"/{CMakeLists.txt,cmake,include,src,templates,tools} repository
git -C repository add .
git -C repository -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm copy
build_consumers fetched -DCLFUSE_GIT="file://$work/repository"

if command -v dpkg-shlibdeps >/dev/null && command -v file >/dev/null; then
    echo "CPack"
    cpack --config "$CLFUSE_BUILD_DIR/CPackConfig.cmake" -B deb >/dev/null
    [[ $(dpkg-deb -f deb/*.deb Depends) == *libcjson1* ]] || fail "the .deb does not need cJSON"
    dpkg-deb -x deb/*.deb unpacked
    unpacked/usr/bin/opencl-bench replay conv1d-padded.json
fi
