# Sourced by every stage.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Everything that a stage builds or downloads goes here.
scratch=$PWD/build/ci
mkdir -p "$scratch"

# Compiling the same modules at every start is slow, above all under qemu.
unset PYTHONDONTWRITEBYTECODE

# build_package FOLDER PYTHON: builds the package into FOLDER/lib, and leaves the one in src/ alone.
# A compiler warning is an error.
build_package() {
  CPPFLAGS="-Werror ${CPPFLAGS:-}" "$2" setup.py --quiet build --build-lib "$1/lib" --build-temp "$1/objects"
}
