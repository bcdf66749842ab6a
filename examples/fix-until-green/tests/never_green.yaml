name: it gives up after five rounds
setup: echo 41 >answer
input: grep -x 42 answer
replies:
  FIX: I could not find the cause.
expect:
  failure: still fail after 5 rounds
