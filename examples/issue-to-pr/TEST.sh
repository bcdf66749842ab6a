# Put your project's test command in place of npm test.
set -o pipefail

if npm test 2>&1 | tail -n 200 >"$RAY_OUTPUT"; then
  # A reset starts a new conversation, so the reviewer is not the author.
  echo '<reset>REVIEW</reset>'
else
  echo '<goto>FIX</goto>'
fi
