site_name: kernelsweep
# `make docs` gathers the README, the changes, docs/ and examples/ here, so that their links work as they do in the repository.
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false  # So that it opens from a folder, without a server.
strict: true
exclude_docs: docs/*.py
hooks: [docs/offline_search.py]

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
            heading_level: 4
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: README.md
  - Start:
      - Tutorial and glossary: docs/tutorial.md
      - Examples: examples/README.md
  - Bring your data:
      - Your own data: docs/data.md
      - What is checked: docs/checks.md
      - Blocks, molecules and other data: docs/kinds.md
  - Choose a model:
      - Kernels: docs/kernels.md
      - Learners and large tables: docs/learners.md
      - Features and confounds: docs/features.md
  - Write the paper:
      - Evidence for a paper: docs/evidence.md
      - The report: docs/report.md
      - Method: docs/method.md
      - Measured figures: docs/performance.md
      - References: docs/references.md
  - Go further:
      - Using the model: docs/models.md
      - Python: docs/python.md
      - Tracking and clusters: docs/tracking.md
  - Look up:
      - Configuration: docs/configuration.md
      - Files: docs/results.md
      - Changes: CHANGELOG.md
      - Architecture and contributing: docs/architecture.md
