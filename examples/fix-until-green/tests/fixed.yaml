name: a fix on the second try is committed to its own branch
setup: echo 41 >answer
input: grep -x 42 answer
replies:
  FIX:
    - prompt_contains: grep -x 42 answer
      run: echo 43 >answer
    - run: echo 42 >answer
asks:
  REVIEW:
    diff_contains: "+42"
    answer: yes
expect:
  states: [START, TEST, FIX, TEST, FIX, TEST, REVIEW, DECIDE]
  result: "Approved. Merge it with: git merge ray/test"
  check: |
    test "$(git show "$RAY_BRANCH:answer")" = 42
    test "$(cat answer)" = 41
