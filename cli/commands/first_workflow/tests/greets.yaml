name: with no topic it only says hello
expect:
  states: [START]
  result_contains: Hello
