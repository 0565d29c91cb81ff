# What building and running gradgate needs. tests/environment.yml adds what its tests and linters need.
name: gradgate
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - numpy
  - pytorch-cpu=2.14.1
  - libtorch=2.14.1=cpu*
  - clangxx=22
  - gxx_linux-64=14
  - sysroot_linux-64<=2.34
  - cmake
  - ninja
  - ccache
  - cli11
  - dlpack
  - libhwy
  - nlohmann_json
  - pugixml
  - pybind11
  - spdlog
  - libvulkan-headers
  - libvulkan-loader
  - mesa-lavapipe
  - shaderc
  - spirv-tools
  - vulkan-memory-allocator>=3.3
