# Sourced by the other scripts: creates the environment and enters it. Everything it prints goes to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
prefix=${GRADGATE_ENV:-$root/.env}
build=$root/build

fail() {
  echo "gradgate: $*" >&2
  exit 2
}

packages_of() { sed -n '/^dependencies:/,/^[a-z]/s/^ *- //p' "$@"; }

# holds PREFIX PACKAGE, for NAME, NAME=VERSION or NAME=VERSION=BUILD. Bounds are left to the solver.
holds() {
  local name version variant
  IFS== read -r name version variant <<<"${2%%[<>]*}"
  local records=("$1/conda-meta/$name"-${version:-[0-9]*}[.-]*${variant}.json)
  [[ -f ${records[0]} ]]
}

# provide PREFIX [FLAG...] PACKAGE... installs them there from conda-forge, unless all are there already.
provide() {
  local place=$1 package complete=true tool action=create
  shift
  for package; do [[ $package == -* ]] || holds "$place" "$package" || complete=false; done
  $complete && return
  tool=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "found none of micromamba, mamba and conda. Install one (https://mamba.readthedocs.io), or build with plain CMake (docs/building.md)."
  echo "gradgate: installing packages into $place" >&2
  [[ -d $place/conda-meta ]] && action=install
  "$tool" $action --yes --quiet --prefix "$place" --override-channels --channel conda-forge "$@" >&2 ||
    fail "$tool could not install the packages; its message is above."
}

# enter_environment running|testing
enter_environment() {
  local files=("$root/environment.yml") packages
  purpose=$1
  [[ $purpose == running ]] || files+=("$root/tests/environment.yml")
  mapfile -t packages < <(packages_of -s "${files[@]}")
  provide "$prefix" "${packages[@]}"
  prefix=$(cd "$prefix" && pwd -P)
  export CONDA_PREFIX=$prefix
  export PATH=$build/bin:$prefix/bin:$PATH
  export PYTHONPATH=$build/python${PYTHONPATH:+:$PYTHONPATH}
  export CMAKE_PREFIX_PATH=$prefix${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
  export CC=$prefix/bin/$(uname -m)-conda-linux-gnu-gcc CXX=$prefix/bin/$(uname -m)-conda-linux-gnu-g++
  export LDFLAGS="-L$prefix/lib -Wl,-rpath,$prefix/lib -Wl,-rpath-link,$prefix/lib"
  export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
}

# The tests join the build once their packages are there.
configure() {
  local tests=OFF
  [[ $purpose == running ]] || tests=ON
  if [[ -f $build/build.ninja ]]; then
    [[ $tests == ON ]] && grep -qx GRADGATE_TESTS:BOOL=OFF "$build/CMakeCache.txt" || return 0
  fi
  echo "gradgate: configuring and building; the first time takes several minutes" >&2
  # Clang keeps LibTorch's template instances in the precompiled header; GCC makes them again in every file.
  CC=clang CXX=clang++ cmake -S "$root" --preset release -DGRADGATE_TESTS=$tests >&2 ||
    fail "CMake could not configure the build; its message is above."
}

# Builds the given targets. Silent when there is nothing to do; safe to call from several shells at once.
build_targets() {
  mkdir -p "$build"
  (
    flock 9
    configure
    ninja -C "$build" -n "$@" | grep -q 'no work to do' ||
      ninja -C "$build" -j "${GRADGATE_BUILD_JOBS:-$(nproc)}" "$@" >&2 || fail "the build failed; the compiler's message is above."
  ) 9>"$build/.lock" || exit
}
