site_name: polars-agrel
theme: readthedocs
strict: true
exclude_docs: examples/
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Quick start: index.md
  - Choosing a statistic: choosing.md
  - What does your study look like?: designs.md
  - Planning a study: planning.md
  - Where raters disagree: categories.md
  - Annotation projects: annotation.md
  - Measurements: measurements.md
  - Repeated readings: replicates.md
  - A multi-site study: tutorial.md
  - Reporting a study: reporting.md
  - Input rules and limits: input.md
  - Sheets, counts and cross tables: shapes.md
  - Intervals: intervals.md
  - Intervals for measurements: measurement-intervals.md
  - Expressions, selectors and items: columns.md
  - Pipelines: pipelines.md
  - Spark: spark.md
  - Coming from other tools: migrating.md
  - Statistics and sources: statistics.md
  - Performance: performance.md
  - API reference: api.md
  - Architecture: architecture.md
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # The Parameters sections are added at import.
            force_inspection: true
            docstring_style: numpy
            docstring_section_style: list
            show_source: false
            show_root_heading: true
            separate_signature: true
