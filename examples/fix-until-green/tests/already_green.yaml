name: tests that pass need no model
setup: . "$RAY_TEST_DIR/repository.sh"
input: grep -x 41 answer
expect:
  states: [START, TEST, REVIEW]
  result: The tests pass with nothing to change.
