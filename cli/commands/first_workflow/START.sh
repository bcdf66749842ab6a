# A run begins at START. Each state prints one tag, which says what happens next.
if [ -z "${RAYMOND_INPUT:-}" ]; then
  echo '<result>Hello from Rayline. Give me a topic as the input, and I will write a poem.</result>'
else
  # What is written to this file becomes the next state's input, whatever it holds.
  cat "$RAY_INPUT_FILE" >"$RAY_OUTPUT"
  echo '<goto>WRITE</goto>'
fi
