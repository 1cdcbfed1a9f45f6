name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  everything:
    runs-on: ubuntu-24.04
    container: { image: "rust:1.100-bookworm", options: --init }
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: .ci/run

  php:
    name: PHP ${{ matrix.php }}, WordPress ${{ matrix.wordpress }}
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        php: ["8.1", "8.2", "8.3", "8.4", "8.5"]
        wordpress: ["7.1"]
        include:
          - { php: "8.1", wordpress: "6.1" }
    steps:
      - uses: actions/checkout@v7
      - uses: shivammathur/setup-php@v2
        with:
          php-version: ${{ matrix.php }}
          extensions: igbinary, mysqli, opcache
          tools: phpunit:9, wp-cli
          coverage: none
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - run: scripts/test php --wordpress ${{ matrix.wordpress }}
