name: the plan, the tests, the reviewer and a person each send it back once, and it is pushed
setup: |
  . "$RAY_TEST_DIR/repository.sh"
  git init --quiet --bare .git/origin
  git remote add origin "$PWD/.git/origin"
  git push --quiet origin HEAD:refs/heads/main
input: The answer is wrong
replies:
  START:
    - { prompt_contains: The answer is wrong, output: { plan: Rewrite it all. } }
    - { prompt_contains: Too much, output: { plan: Change one line. } }
  WORK: { run: echo 43 >answer }
  FIX:
    - { prompt_contains: expected 42, run: echo 42 >answer, text: <goto>TEST</goto> }
    - { prompt_contains: Add a test, run: touch answer.test, text: <goto>TEST</goto> }
    - { prompt_contains: Say why, run: echo Deep Thought >why, text: <goto>TEST</goto> }
  REVIEW:
    - { prompt_contains: The answer is wrong, output: { verdict: revise, notes: Add a test. } }
    - { output: { verdict: approve, notes: Good. } }
    - { output: { verdict: approve, notes: Better. } }
scripts:
  TEST:
    - { stdout: <goto>FIX</goto>, output: expected 42 }
    - <reset>REVIEW</reset>
    - <reset>REVIEW</reset>
    - <reset>REVIEW</reset>
asks:
  START:
    - { question_contains: Rewrite it all., answer: "revise: Too much" }
    - { question_contains: Change one line., answer: approve }
  REVIEW:
    - { diff_contains: "+42", answer: "revise: Say why" }
    - { diff_contains: +Deep Thought, answer: push }
expect:
  result_contains: Pushed ray/test
  check: |
    test "$(git -C .git/origin log -1 --format=%s "$RAY_BRANCH")" = "The answer is wrong"
    test "$(git -C .git/origin show "$RAY_BRANCH:why")" = "Deep Thought"
