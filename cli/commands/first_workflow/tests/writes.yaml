# ray test calls no model: the test gives each prompt's reply.
name: a topic gets a poem
input: the tide
replies:
  WRITE:
    prompt_contains: the tide
    text: <result>The tide comes in.</result>
expect:
  states: [START, WRITE]
  result: The tide comes in.
