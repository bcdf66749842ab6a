name: a corrected copy is compared with the draft
asks:
  START: { answer: One typo, files: { corrected.txt: corrected.txt } }
expect:
  states: [START, COMPARE]
  result_contains: +Our office is closed on Friday.
