# Everything that building, testing and linting need. The scripts in tools/ install it on first use.
name: backplane
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx=14.4.0
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - lld=22.1.0
  - binutils=2.46.1
  # Libraries
  - llvmdev=22.1.0
  - zlib=1.3.2
  - zstd-static=1.5.7
  - libboost-headers=1.91.0
  - spdlog=1.17.0
  - fmt=12.1.0
  - nlohmann_json=3.12.0
  - cli11=2.7.2
  - indicators=2.3
  - libprotobuf=7.35.1
  - xxhash=0.8.3
  - libvulkan-headers=1.4.341.0
  - vulkan-memory-allocator=3.3.0
  - shaderc=2026.3
  # The ONNX schema and operator cases, and the tests
  - python=3.11.17
  - pip=26.2.1
  - onnx=1.22.0
  - numpy=2.4.6
  - catch2=3.16.0
  # Linters
  - clang-tools=22.1.0
  - clang-22=22.1.0 # has the compiler headers that clang-tidy reads
  - ruff=0.16.9
  - mypy=2.3.0
  - shellcheck=0.11.0
