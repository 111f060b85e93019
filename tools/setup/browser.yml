# The browser that the tests open pages in, and Node.
name: backplane-browser
channels:
  - conda-forge
  - nodefaults
dependencies:
  - alsa-lib=1.2.16.1  # This and gtk3 are Firefox's, which leaves them to the system.
  - firefox=157.0
  - geckodriver=0.37.1
  - gtk3=3.24.52
  - nodejs=26.10.0
  - python=3.11.17
  - selenium=4.51.0
