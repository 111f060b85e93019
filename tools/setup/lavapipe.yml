# The software Vulkan device of the tests. It has an environment of its own, since it needs another LLVM.
name: backplane-lavapipe
channels:
  - conda-forge
  - nodefaults
dependencies:
  - mesa-lavapipe=26.2.3
  - libvulkan-loader=1.4.341.0
  - vulkan-validation-layers=1.4.341.0
