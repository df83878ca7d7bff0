#!/usr/bin/env bash
# Installs into a scratch home, and builds the example projects as their users would. The manual quotes these lines.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
HOME=$(mktemp -d)
trap 'rm -rf "$HOME"' EXIT
PATH=~/.local/bin:$PATH
without_images=(--no-warn-unused-cli -DCMAKE_DISABLE_FIND_PACKAGE_PNG=ON -DFACTORLOOM_HDF5=OFF)

./run build
cmake --install build --prefix ~/.local >/dev/null
cpack --config build/CPackConfig.cmake -B build/package

# The package runs on Debian 12, whose libraries have the symbol versions up to GLIBCXX_3.4.30 and GCC_12.
dpkg-deb -x build/package/factorloom_*.deb ~/package
if objdump -p ~/package/usr/bin/factorloom | grep -E 'GLIBCXX|CXXABI|GCC_1[3-9]|GLIBC_2\.(3[7-9]|[4-9][0-9])'; then
  echo "the packaged program needs symbol versions that Debian 12 lacks" >&2
  exit 1
fi

cp -r docs/examples/plugin docs/examples/robot ~
cd ~

cmake -S plugin -B plugin/build && cmake --build plugin/build && ctest --test-dir plugin/build || exit
factorloom agree 2 3 9 --plugin plugin/build/libspread.so
factorloom pose detect "$checkout/docs/grid.png" --person-height 200

cmake -S robot -B robot/installed "${without_images[@]}"
cmake --build robot/installed
robot/installed/robot

# FetchContent takes the working tree, and the build is the other kind: Clang and shared libraries. -O0 saves minutes.
URL=$checkout
cmake -S robot -B robot/build -DCMAKE_BUILD_TYPE=Release -DCMAKE_UNITY_BUILD=ON -DFACTORLOOM_URL="$URL" \
  -DFETCHCONTENT_SOURCE_DIR_FACTORLOOM="$checkout" "${without_images[@]}" -G Ninja \
  -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_CXX_FLAGS_RELEASE=-O0 -DBUILD_SHARED_LIBS=ON -DFACTORLOOM_WERROR=ON
cmake --build robot/build --target robot -j "$(nproc)"
robot/build/robot
if ldd robot/{installed,build}/robot | grep -E 'libpng|jpeg|libexif|libhdf5'; then
  echo "a program that uses only the solvers links an image or HDF5 library" >&2
  exit 1
fi

# An empty or relative RPATH entry loads libraries from the current directory.
if find "$checkout/build/bin" ~/.local ~/package robot/build/_deps -type f \( -executable -o -name '*.so' \) \
  -exec objdump -p {} + 2>/dev/null | grep -E 'R(UN)?PATH +([^ ]*:)?([^/$ ]|$)'; then
  echo "a binary has an empty or relative RPATH entry" >&2
  exit 1
fi
