# NVIDIA's run-time compiler and the driver's header, for the tests that compile for a GPU without having one.
name: backplane-nvrtc
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-nvrtc=12.6.85
  - cuda-cudart-dev_linux-64=12.6.77
