# rattler-build build --recipe scripts/packaging/recipe.yaml --channel conda-forge --output-dir dist
context:
  version: 0.3.0
  torch: 2.14.1

package:
  name: gradgate
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  script:
    # Clang compiles the code on top of LibTorch in half of GCC's time.
    - >-
      CC=clang CXX=clang++ cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-O2
      -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_PREFIX_PATH="$PREFIX" -DPython_EXECUTABLE="$PYTHON" -DGRADGATE_TESTS=OFF
    - cmake --build build --parallel "$CPU_COUNT"
    - cmake --install build --strip
    # The package lies in PREFIX/python, from where it finds the command and the engines.
    - realpath --relative-to="$SP_DIR" "$PREFIX/python" >"$SP_DIR/gradgate.pth"

requirements:
  build:
    - clangxx 22.*
    - gxx_linux-64 14.*
    - sysroot_linux-64 2.28.*
    - cmake >=3.25
    - ninja
    - shaderc
  host:
    - python 3.13.*
    - libtorch ${{ torch }}.* cpu*
    - cli11
    - dlpack
    - fmt
    - libhwy
    - nlohmann_json
    - pugixml
    - pybind11
    - spdlog
    - libvulkan-headers
    - libvulkan-loader
    - shaderc
    - spirv-tools
    - vulkan-memory-allocator >=3.3
  run:
    - python
    - numpy
    # The engines and the CMake package are tied to this one release.
    - libtorch ${{ torch }}.*
    - pytorch ${{ torch }}.*
    - mesa-lavapipe

tests:
  - files:
      source:
        - examples/python/
    script:
      - gradgate check --filter 'attention/*'
      - gradgate check examples/python/torch_layers.py --engine reference,cpu,vulkan
      - python -c "import gradgate, torch; gradgate.assert_ok(torch.nn.Linear(3, 2), torch.randn(4, 3))"
  - package_contents:
      files:
        - include/gradgate/c.h
        - include/gradgate/libtorch.h
        - lib/cmake/gradgate/gradgate-config.cmake

about:
  summary: Tells whether a neural-network layer can be trusted to train, copy and restore
  license: Apache-2.0
  license_file: LICENSE
