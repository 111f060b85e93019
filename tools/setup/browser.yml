# The browser that the tests open pages in.
name: backplane-browser
channels:
  - conda-forge
  - nodefaults
dependencies:
  - firefox=157.0
  - geckodriver=0.37.1
  - python=3.11.17
  - selenium=4.51.0
