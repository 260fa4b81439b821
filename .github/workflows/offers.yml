# Reviews a model or a dataset that a pull request adds under offers/. A model is a stranger's code, so this job has
# no secret, no cache and a token that can only read. It must never be moved to pull_request_target.
name: Offers

on:
  pull_request:
    paths: ["offers/**"]

permissions: {}

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      # widebench and the leaderboard are those of the base branch, whatever the pull request does to them.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: proposed
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "./base[demo,formats]"
      - run: base/.github/review-offers base proposed
