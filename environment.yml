# From the checkout: conda env create -f environment.yml. The dependencies are those of pyproject.toml.
name: ctxlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
