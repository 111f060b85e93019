# The programs that Backplane is embedded in, for the tests. hosts.txt adds those that come from PyPI.
name: backplane-hosts
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11.17
  - pip
  - pytorch-cpu=2.13.0
  - numpy=2.4.6
