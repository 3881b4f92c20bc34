name: demarcate
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - openjdk=21
  - maven
  - pyimagej>=1.8
  - scyjava>=1.12
  - pytorch-cpu>=2.9
  - pip
  - pip:
      - --editable=.[all,dev]
