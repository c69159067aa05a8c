site_name: Nested NER harness
use_directory_urls: false  # so that the site can be opened from the disk
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: readthedocs
  highlightjs: false  # it would be loaded from the network
  navigation_depth: 3
extra_css: [reference/site.css]

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - Concepts: concepts.md
  - Guides:
      - adaptner.md
      - new-task.md
      - relations.md
      - higher-score.md
      - other-corpora.md
      - colleagues.md
      - paper.md
      - report.md
      - export.md
  - In detail:
      - formats.md
      - metric.md
      - models.md
      - merging.md
      - python.md
      - Extras: extras.md
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - reference/python.md
  - About:
      - results.md
      - architecture.md
      - changelog.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks:
  - docs/reference/hooks.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            show_overloads: false
            separate_signature: true
            show_signature_annotations: true
            members_order: source
            inherited_members: true

markdown_extensions:
  - attr_list
  - mkdocs-click
  - toc: { permalink: true, toc_depth: 4 }
