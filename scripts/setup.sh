# Sourced by the other scripts: creates the environment and enters it. Everything it prints goes to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
prefix=${GRADGATE_ENV:-$root/.env}
build=$root/build

fail() {
  echo "gradgate: $*" >&2
  exit 2
}

create_environment() {
  local tool
  tool=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "found none of micromamba, mamba and conda. Install one (https://mamba.readthedocs.io), or build with plain CMake (docs/building.md)."
  echo "gradgate: installing the packages of environment.yml into $prefix" >&2
  local action=create
  [[ -d $prefix/conda-meta ]] && action=update
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$tool" env "$action" --quiet --prefix "$prefix" --file "$root/environment.yml" >&2 ||
    fail "$tool could not create the environment; its message is above."
}

enter_environment() {
  local stamp
  stamp=$prefix/.gradgate-$(cksum <"$root/environment.yml" | tr ' ' -)
  [[ -f $stamp ]] || { create_environment && touch "$stamp"; }
  prefix=$(cd "$prefix" && pwd -P)
  export CONDA_PREFIX=$prefix
  export PATH=$build/bin:$prefix/bin:$PATH
  export PYTHONPATH=$build/python${PYTHONPATH:+:$PYTHONPATH}
  export CMAKE_PREFIX_PATH=$prefix${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
  export CC=$prefix/bin/$(uname -m)-conda-linux-gnu-gcc CXX=$prefix/bin/$(uname -m)-conda-linux-gnu-g++
  export LDFLAGS="-L$prefix/lib -Wl,-rpath,$prefix/lib -Wl,-rpath-link,$prefix/lib"
  # Precompiled headers stay out of the cache, as by default: they hold the paths of the checkout that made them.
  export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
}

# Builds the given targets. Silent when there is nothing to do; safe to call from several shells at once.
build_targets() {
  mkdir -p "$build"
  (
    flock 9
    if [[ ! -f $build/build.ninja ]]; then
      echo "gradgate: configuring and building; the first time takes several minutes" >&2
      # Clang keeps LibTorch's template instances in the precompiled header; GCC makes them again in every file.
      CC=clang CXX=clang++ cmake -S "$root" --preset release >&2 ||
        fail "CMake could not configure the build; its message is above."
    fi
    ninja -C "$build" -n "$@" | grep -q 'no work to do' ||
      ninja -C "$build" -j "${GRADGATE_BUILD_JOBS:-$(nproc)}" "$@" >&2 || fail "the build failed; the compiler's message is above."
  ) 9>"$build/.lock" || exit
}
