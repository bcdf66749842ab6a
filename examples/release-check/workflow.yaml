name: Release check
description: Inspects the git repository that it runs in, asks for approval and writes a report.
input:
  mode: optional
  label: Version
  description: The version to release, such as v1.2.0.
requires_human_input: true
