# What the tests, benchmarks and linters need beyond ../environment.yml.
name: gradgate
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libboost-devel
  - rapidcheck
  - vulkan-validation-layers
  - compiler-rt=22
  - pytest
  - pytest-xdist
  - jsonschema
  - transformers=5.9
  - pip
  - scikit-build-core
  - actionlint
  - clang-tools=22
  - mypy
  - ruff
