# Save as .github/workflows/kernels.yml, and check-kernels beside it. Set the repository variable
# WARPSMITH_DEB to where you keep the package that scripts/package builds.
name: kernels
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - name: Install warpsmith
        env:
          PACKAGE: ${{ vars.WARPSMITH_DEB }}
        run: |
          apt-get update && apt-get install -y curl git
          curl -fsSL "$PACKAGE" -o /tmp/warpsmith.deb
          apt-get install -y /tmp/warpsmith.deb
          warpsmith doctor --fix
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - name: Check the changed kernels
        run: |
          git config --global --add safe.directory "$PWD"
          .github/workflows/check-kernels HEAD^1
