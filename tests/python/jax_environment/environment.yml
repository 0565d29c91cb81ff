name: gradgate-jax
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - jax=0.9
  - jaxlib=0.9=cpu*
  - flax=0.12
  - equinox=0.13
  - optax=0.2
  - pytest
