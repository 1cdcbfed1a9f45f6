# A tag that is the version, such as 1.2.3, makes a draft release. PIE finds its archive by that tag.
name: Release

on:
  push:
    tags: ["[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  extension:
    name: PHP ${{ matrix.php }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    strategy:
      matrix:
        php: ["8.1", "8.2", "8.3", "8.4", "8.5"]
        # The oldest ones, since an extension needs a glibc no older than the one that it was built on.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    steps:
      - uses: actions/checkout@v7
      - uses: shivammathur/setup-php@v2
        with:
          php-version: ${{ matrix.php }}
          tools: phpunit:9
          coverage: none
      - run: rustup toolchain install 1.100 --profile minimal --component rust-docs && rustup default 1.100
      - run: scripts/test Runtime Packaging
      - run: scripts/package pie deb
      - uses: actions/upload-artifact@v7
        with:
          name: php-${{ matrix.php }}-${{ matrix.runner }}
          path: dist

  release:
    needs: [test, extension]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: scripts/package plugin
      - name: Check that the tag is the version
        run: test -f "dist/oxide-cache-$GITHUB_REF_NAME.zip"
      - run: sha256sum -- *.deb *.zip >SHA256SUMS
        working-directory: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes-file CHANGELOG.md
        env:
          GH_TOKEN: ${{ github.token }}
