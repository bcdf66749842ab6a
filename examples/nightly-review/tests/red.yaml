name: a failed CI holds it
setup: . "$RAY_TEST_DIR/repository.sh"
replies:
  REVIEW: <result>one.txt is fine</result>
asks:
  DECIDE: { answer: "Approve, thanks", question_contains: one.txt is fine }
waits:
  AWAIT_CI: failed
expect:
  states: [START, DECIDE, AWAIT_CI, PUBLISH, HOLD]
  result_contains: CI did not pass
