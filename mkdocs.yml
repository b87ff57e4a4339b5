# The manual as a site: `mkdocs build` writes build/site/index.html, and `mkdocs serve` shows it while you edit.
site_name: crowdbench
site_description: A benchmark for learning classifiers from crowd labels
site_dir: build/site
strict: true
use_directory_urls: false
hooks: [docs/site_hook.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md]
extra_css: [docs/site.css]

# Paths are from the repository's root; the hook says why.
nav:
  - Home: README.md
  - Ranking methods:
      - docs/suite.md
      - docs/adding-a-method.md
      - docs/running.md
      - docs/clusters.md
      - docs/reports.md
  - Your own labels:
      - docs/walkthrough.md
      - docs/label-files.md
      - docs/review.md
      - docs/own-data.md
      - docs/fitting.md
  - Background:
      - docs/results.md
      - docs/protocol.md
      - docs/methods.md
      - docs/consensus.md
      - docs/datasets.md
      - docs/crowds.md
      - docs/performance.md
  - Reference:
      - docs/reference.md
      - docs/python.md
      - docs/formats.md
      - docs/tables.md
  - Project:
      - CHANGELOG.md
      - CONTRIBUTING.md
      - docs/code-map.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

markdown_extensions:
  - pymdownx.escapeall
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # As GitHub makes anchors.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}
