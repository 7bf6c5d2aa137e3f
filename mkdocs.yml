site_name: kernelsweep
# `make docs` gathers the README, the changes, docs/ and examples/ here, so that their links work as they do in the repository.
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false  # So that it opens from a folder, without a server.
strict: true
exclude_docs: docs/signatures.py

theme:
  name: readthedocs
  highlightjs: false  # Otherwise each page would fetch a script from a third party.
extra_css: [docs/manual.css]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/signatures.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: README.md
  - Learn:
      - Tutorial: docs/tutorial.md
      - Examples: examples/README.md
      - Glossary: docs/glossary.md
  - Guides:
      - Your own data: docs/data.md
      - What is checked: docs/checks.md
      - Kernels: docs/kernels.md
      - Other learners: docs/learners.md
      - Features: docs/features.md
      - Regression: docs/regression.md
      - Evidence for a paper: docs/evidence.md
      - The report: docs/report.md
      - Using the model: docs/models.md
      - Each prediction: docs/predictions.md
      - Confounds and sites: docs/confounds.md
      - Many rows, little time: docs/large-data.md
      - Several kinds of data: docs/blocks.md
      - Molecules: docs/molecules.md
      - Strings, graphs, sets: docs/objects.md
      - Python: docs/python.md
      - Tracking and clusters: docs/tracking.md
  - Methods:
      - Method: docs/method.md
      - Intervals: docs/intervals.md
      - Solvers: docs/solvers.md
      - Validation: docs/validation.md
      - Accuracy and speed: docs/performance.md
      - References: docs/references.md
  - Reference:
      - Configuration: docs/configuration.md
      - Results: docs/results.md
      - API reference: docs/api.md
      - Installing and upgrading: docs/installing.md
      - Changes: CHANGELOG.md
      - Architecture and contributing: docs/architecture.md
