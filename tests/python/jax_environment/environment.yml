name: gradgate-jax
channels:
  - conda-forge
dependencies:
  - python=3.13
  - jax=0.9
  - jaxlib=0.9=cpu*
  - pytest
