# What make_workloads.py and make_exports.py need. It is installed only when one of their models is missing.
name: backplane-workloads
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11.17
  - pytorch-cpu=2.10.0
  - torchvision=0.26.0
  - transformers=5.17.0
  - pytorch_geometric=2.7.0
  - onnx=1.21.0
  - onnxscript=0.5.6
  - numpy=2.4.6
