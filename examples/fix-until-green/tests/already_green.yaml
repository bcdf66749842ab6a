name: tests that pass need no model
setup: echo 41 >answer
input: grep -x 41 answer
expect:
  states: [START, TEST, REVIEW]
  result: The tests pass with nothing to change.
