# What the tests of `level_zero` run on: the real loader with its validation layer, and PoCL for the stand-in.
name: backplane-pocl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - level-zero=1.33.1
  - pocl-cpu=7.1
  - opencl-headers=2025.06.13
