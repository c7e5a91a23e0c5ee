# Sourced by scripts/test and scripts/bench: installs what is missing, and says so.
# With STRATA_NO_INSTALL=1 it installs nothing.
# shellcheck shell=bash

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Installs Debian packages; returns 1 where that is not possible without asking.
install_packages() {
  local sudo=()
  [ -z "${STRATA_NO_INSTALL:-}" ] && command -v apt-get >/dev/null || return 1
  if [ "$(id -u)" -ne 0 ]; then
    sudo -n true 2>/dev/null || return 1
    sudo=(sudo)
  fi
  echo "Installing with apt-get: $*"
  [ -n "${package_lists_updated:-}" ] || "${sudo[@]}" apt-get update -qq || return 1
  package_lists_updated=1
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

need_program() {
  command -v "$1" >/dev/null || install_packages "$2" || { echo "Please install $1." >&2; exit 1; }
}

install_python_packages() {
  [ -z "${STRATA_NO_INSTALL:-}" ] || return 1
  echo "Installing into .venv: $*"
  if [ ! -x .venv/bin/pip ]; then
    python3 -m venv .venv || { install_packages python3-venv && python3 -m venv .venv; }
  fi
  .venv/bin/pip install --quiet --disable-pip-version-check "$@"
}

export PATH="$PWD/.venv/bin:$PATH"
if ! command -v nvcc >/dev/null && [ -x /usr/local/cuda/bin/nvcc ]; then
  export PATH="$PATH:/usr/local/cuda/bin"
fi
need_program "${CXX:-g++}" g++
need_program python3 python3

# Meson before 1.12 may miss header changes for .cu files and link cudart dynamically.
if ! command -v ninja >/dev/null ||
  ! printf '1.12\n%s\n' "$(meson --version 2>/dev/null || echo 0)" | sort --version-sort --check=quiet; then
  install_python_packages 'meson>=1.12' ninja || { echo "Please install Ninja, and Meson 1.12 or later." >&2; exit 1; }
fi

# What libstrata needs, and its optional formats. Without them Meson builds the rest.
need_program pkg-config pkg-config
pkg-config --exists nlohmann_json libzstd zlib blosc netcdf libzip liblz4 ||
  install_packages nlohmann-json3-dev libzstd-dev zlib1g-dev libblosc-dev libnetcdf-dev libzip-dev liblz4-dev ||
  echo "Tiered arrays need nlohmann/json, zstd and zlib; Blosc, netCDF, libzip and LZ4 are optional."

command -v mpirun >/dev/null && command -v mpicxx >/dev/null || install_packages openmpi-bin libopenmpi-dev ||
  echo "The programs that use MPI will not be built."

# configure DIRECTORY MESON_OPTION...: sets up a build directory with these options, followed by MESON_OPTIONS.
# Meson remembers options, and the scripts may share a directory. So each script must give every option that the other does.
configure() {
  local more
  read -d "" -ra more <<<"${MESON_OPTIONS:-}" || true
  if [ -f "$1/build.ninja" ]; then
    meson configure "$@" "${more[@]}" >/dev/null
  else
    meson setup "$@" "${more[@]}"
  fi
}
