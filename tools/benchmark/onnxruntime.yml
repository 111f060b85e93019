# The headers for from_cpp.cpp. The library that it times is the newer one of peers.txt.
name: backplane-onnxruntime-headers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - onnxruntime-cpp=1.24.2=*cpu
