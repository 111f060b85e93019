# AMD's run-time compiler and runtime, for the same tests as nvrtc.yml. They need an LLVM of their own.
name: backplane-hiprtc
channels:
  - conda-forge
  - nodefaults
dependencies:
  - hip-runtime-amd=6.3.3
