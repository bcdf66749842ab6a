name: Review a document
description: Shows you a draft, takes your corrected copy, and reports what you changed.
input:
  mode: optional
  label: Draft
  description: The text to review. Without one, a sample is used.
requires_human_input: true
