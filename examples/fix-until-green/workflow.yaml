name: Fix until green
description: Has Claude Code edit a git worktree until the tests pass, then asks you to approve the diff.
input:
  mode: required
  label: Test command
  description: A shell command that exits 0 when the tests pass, such as npm test.
workspace: worktree
default_budget: 5
requires_human_input: true
