# Publishes the leaderboard on GitHub Pages: the results that ship with widebench, and the accepted offers.
# No offered code runs here, and only the job that deploys can write.
name: Site

on:
  push:
    branches: [main]
    paths: ["offers/**", "src/**"]
  workflow_dispatch:

permissions: {}

concurrency:
  group: site

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install .
      - run: |
          shopt -s nullglob
          widebench merge open offers/*/ --out runs/open
          widebench export runs/open --out site
          widebench verify site
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site

  deploy:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
