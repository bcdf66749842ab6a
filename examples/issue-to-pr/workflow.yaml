name: Issue to pull request
description: >-
  An agent plans a change, and makes it once you agree. When the tests pass and a second agent
  approves, you see the diff, and it is pushed.
input:
  mode: required
  label: Issue
  description: What to change. The first line becomes the pull request's title.
title: "${input}"
default_budget: 5

workspace:
  kind: worktree
  # base: origin/main # start from the remote's newest commit, and not from your HEAD
  # setup: npm ci # install what the tests need

state_options:
  PUSH: { effect: at_most_once }
