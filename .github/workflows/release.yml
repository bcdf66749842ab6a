name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  compile:
    strategy:
      matrix:
        include:
          - { target: linux-x64, runner: ubuntu-24.04 }
          - { target: linux-arm64, runner: ubuntu-24.04-arm }
          - { target: macos-x64, runner: macos-15-intel }
          - { target: macos-arm64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: denoland/setup-deno@v2
        with: { deno-version: 2.9.6 }
      - run: deno install --frozen
      - run: deno task compile --target "$TARGET"
      - name: Check that the tag is the version
        run: test "$("dist/ray-$TARGET" --version)" = "ray version ${GITHUB_REF_NAME#v}"
      - run: tests/shipping/smoke.sh executable "dist/ray-$TARGET"
      - name: Pack the portable file
        run: deno task portable && mv dist/ray "dist/ray-portable-$TARGET"
      - run: tests/shipping/smoke.sh executable "dist/ray-portable-$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/ray-*
          if-no-files-found: error

  publish:
    needs: compile
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { merge-multiple: true }
      - run: sha256sum ray-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ray-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
