site_name: clinaudit
site_dir: build/site
strict: true
use_directory_urls: false # The site is read from a folder, with no server.
exclude_docs: hooks.py
hooks: [docs/hooks.py]

theme:
  name: material
  font: false # Web fonts would be fetched from another host.
  features: [content.code.copy, navigation.sections]

validation:
  omitted_files: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_source: false
            separate_signature: true
            merge_init_into_class: true
            filters: ["!^_"]

markdown_extensions: [tables, pymdownx.superfences]

nav:
  - Home: index.md
  - tutorial.md
  - Protocols:
      - audit.md
      - protocols.md
      - tables.md
      - models.md
      - reasons.md
      - decisions.md
      - time-to-event.md
      - scores.md
      - alerts.md
      - mend.md
      - amend.md
      - training.md
  - Images:
      - images.md
      - image-files.md
      - annotations.md
      - image-models.md
  - People:
      - surveys.md
      - review.md
  - Governance:
      - dossier.md
      - monitor.md
      - privacy.md
  - Reference:
      - api.md
      - results.md
      - methods.md
      - trials.md
      - measured.md
      - development.md
