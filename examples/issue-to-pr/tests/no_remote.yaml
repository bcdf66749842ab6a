name: with no remote, the commit stays on its branch
setup: . "$RAY_TEST_DIR/repository.sh"
input: The answer is wrong
replies:
  START: { output: { plan: Change one line. } }
  WORK: { run: echo 42 >answer }
  REVIEW: { output: { verdict: approve, notes: Good. } }
scripts:
  TEST: <reset>REVIEW</reset>
asks:
  START: approve
  REVIEW: push
expect:
  states: [START, WORK, TEST, REVIEW, COMMIT, PUSH]
  result_contains: git merge ray/test
  check: test "$(git show "$RAY_BRANCH:answer")" = 42
