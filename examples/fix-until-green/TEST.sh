# The script decides whether the tests pass, not the model.
set -euo pipefail
max_rounds=5
log=$RAYMOND_TASK_FOLDER/test.log
rounds=$(cat "$RAYMOND_TASK_FOLDER/rounds")

# Only stdout is searched for tags, so the tests' output goes to stderr.
if bash -c "$RAY_RUN_INPUT" 2>&1 | tee "$log" >&2; then
  echo '<goto>REVIEW</goto>'
elif [ "$rounds" -ge "$max_rounds" ]; then
  echo 0 >"$RAYMOND_TASK_FOLDER/rounds"
  echo "The tests still fail after $max_rounds rounds; see $log. Resume for as many more." >&2
  exit 1
else
  echo $((rounds + 1)) >"$RAYMOND_TASK_FOLDER/rounds"
  { echo "\$ $RAY_RUN_INPUT"; tail -c 20000 "$log"; } >"$RAY_OUTPUT"
  echo '<goto>FIX</goto>'
fi
