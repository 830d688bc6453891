name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", services: containers }
          - { python: "3.13", services: local }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make demo lint test PYTEST_ARGS=--services=${{ matrix.services }}

  images:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [worker, triton, triton-gpu, trainer]
    steps:
      - uses: actions/checkout@v4
      - name: Make room for the CUDA libraries
        if: matrix.target == 'triton-gpu' || matrix.target == 'trainer'
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/hostedtoolcache
      - run: docker build -f deploy/Dockerfile --target ${{ matrix.target }} .
