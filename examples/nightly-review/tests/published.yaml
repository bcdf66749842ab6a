name: it is published once it is approved and CI passes
setup: . "$RAY_TEST_DIR/repository.sh"
replies:
  REVIEW: <result>one.txt is fine</result>
asks:
  DECIDE: { answer: "approve", question_contains: one.txt is fine }
waits:
  AWAIT_CI: passed
expect:
  states: [START, DECIDE, AWAIT_CI, PUBLISH]
  result_contains: Published release-
