name: a week without an answer approves nothing
setup: . "$RAY_TEST_DIR/repository.sh"
asks:
  REVIEW: { timeout: true }
expect:
  states: [START, REVIEW, REJECT]
  result_contains: Not approved
