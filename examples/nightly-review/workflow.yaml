name: Nightly review
description: >-
  Has a model review each file changed since the last release, asks for approval, waits for CI,
  and tags the release at most once.
input: { mode: none }
default_budget: 5
requires_human_input: true
state_options:
  PUBLISH: { effect: at_most_once }
