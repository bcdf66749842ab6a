name: a no commits nothing
setup: echo 41 >answer
input: grep -x 42 answer
replies:
  FIX: { run: echo 42 >answer }
asks:
  REVIEW: no
expect:
  result_contains: Not approved
  diff_contains: "+42"
  check: test "$(git show "$RAY_BRANCH:answer")" = 41
