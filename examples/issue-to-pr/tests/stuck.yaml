name: an agent that is stuck asks, and a person drops the issue
setup: . "$RAY_TEST_DIR/repository.sh"
input: The answer is wrong
replies:
  START: { output: { plan: Change one line. } }
  WORK: Done.
  FIX: <ask choices="continue:FIX,drop:DROP">The tests need a database.</ask>
scripts:
  TEST: { stdout: <goto>FIX</goto>, output: connection refused }
asks:
  START: approve
  FIX: { question_contains: need a database, answer: drop }
expect:
  states: [START, WORK, TEST, FIX, DROP]
  result_contains: Nothing was pushed
