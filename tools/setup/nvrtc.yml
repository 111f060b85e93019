# NVIDIA's run-time compiler and the headers of its driver and NVML, for tests without a GPU.
name: backplane-nvrtc
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-nvrtc=12.6.85
  - cuda-cudart-dev_linux-64=12.6.77
  - cuda-nvml-dev=12.6.77
