#!/usr/bin/env bash
# usage: check.sh SOURCE BUILD. Installs the build, and uses it from outside the checkout as applications do.
set -euo pipefail
source=$1 build=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$source"/tests/install/application/CMakeLists.txt "$source"/examples/first.cpp "$source"/tests/capi/capi_test.c \
  "$source"/tests/install/cxx20.cpp .

# The installed tree must be relocatable.
cmake --install "$build" --prefix "$scratch/staged"
mv staged prefix
prefix/bin/fusewise --version
library=$(find "$scratch/prefix" -name libfusewise.so)

echo "== only the public interface is exported, and no LLVM is needed"
nm --dynamic --defined-only --demangle "$library" | cut -c 20- >symbols
grep -q '^fw::compile(' symbols
if grep -Ev '^(fw_|((typeinfo|typeinfo name|vtable) for )?fw::)' symbols; then exit 1; fi
if grep -E '^fw::(ir|frontend|rewrites|jit|runtime|capi)::' symbols; then exit 1; fi
if ldd "$library" | grep -E 'LLVM|z3|xml2|tinfo|edit'; then exit 1; fi

echo "== find_package"
cmake -S . -B found -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix"
cmake --build found
found/application
if ninja -C found -t deps | grep -Ei '/(llvm[^/]*|oneapi|xsimd)/'; then exit 1; fi

echo "== pkg-config, from C"
export PKG_CONFIG_PATH=${library%/*}/pkgconfig
pkg-config --atleast-version=0.1 fusewise
read -ra flags <<<"$(pkg-config --cflags --libs fusewise)"
cc -std=c99 capi_test.c "${flags[@]}" -o from_c
LD_LIBRARY_PATH=${library%/*} ./from_c

echo "== pkg-config, from C++20"
c++ -std=c++20 -Wall -Wextra -Wpedantic -Werror cxx20.cpp "${flags[@]}" -o from_cxx20
LD_LIBRARY_PATH=${library%/*} ./from_cxx20

echo "== add_subdirectory, only the application's object file: linking would rebuild the whole library"
cmake -S . -B added -G Ninja -DFUSEWISE_SOURCE="$source"
ninja -C added CMakeFiles/application.dir/first.cpp.o
ninja -C added -n application >/dev/null
