# The headers for the execution provider, and for a benchmark. Both run in newer releases.
name: backplane-onnxruntime-headers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - onnxruntime-cpp=1.24.2=*cpu
