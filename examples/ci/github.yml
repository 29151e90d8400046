# Checks that a pull request's changed kernels still give the same results.
#
# Save this as .github/workflows/kernels.yml, and check-kernels beside it. Then build warpsmith's
# package with scripts/package, put it where anyone can download it, such as in a release of your
# repository, and fill in the two values under `env`.
name: kernels
# The job runs the pull request's code, so `pull_request_target`, which has secrets, is not safe.
on: pull_request
permissions:
  contents: read
# These are written here because a pull request from a fork gets no secrets, and no `vars` either.
env:
  WARPSMITH_DEB: https://github.com/${{ github.repository }}/releases/download/warpsmith/warpsmith.deb
  WARPSMITH_DEB_SHA256: "" # what `sha256sum` prints for it; if empty, the download is not verified
jobs:
  check:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      # This comes first because, without git, the checkout would be a download with no history.
      - name: Install warpsmith
        run: |
          apt-get update
          apt-get install -y ca-certificates curl git
          if ! curl -fsSL --retry 3 "$WARPSMITH_DEB" -o /tmp/warpsmith.deb; then
            echo "::error::Cannot download $WARPSMITH_DEB. Set WARPSMITH_DEB in this workflow to a public address."
            exit 1
          fi
          if [ -n "$WARPSMITH_DEB_SHA256" ]; then
            echo "$WARPSMITH_DEB_SHA256  /tmp/warpsmith.deb" | sha256sum --check
          fi
          apt-get install -y /tmp/warpsmith.deb
          warpsmith doctor --fix
      # It gives the pull request merged into its base, so HEAD^1 is the base, also for a fork.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Check the changed kernels
        run: |
          git config --global --add safe.directory "$PWD"
          bash .github/workflows/check-kernels HEAD^1
