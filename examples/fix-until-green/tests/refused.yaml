name: a no commits nothing
setup: . "$RAY_TEST_DIR/repository.sh"
input: grep -x 42 answer
replies:
  FIX: { run: echo 42 >answer }
asks:
  REVIEW: no
expect:
  result_contains: Not approved
  check: test "$(git show ray/test:answer)" = 41
