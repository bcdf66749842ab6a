# Only a yes approves. Any other answer, or none in time, does not.
set -euo pipefail
cd "$RAYMOND_TASK_FOLDER"

answer=$(cat "$RAY_INPUT_FILE")
verdict="Not approved"
if [[ $answer =~ ^[[:space:]]*[Yy][Ee][Ss][.!]?[[:space:]]*$ ]]; then verdict="Approved"; fi

{
  echo "# Release $(cat version): $verdict"
  echo
  echo "Answer: ${answer:-none}"
  echo
  cat findings
} >report.md

echo "$verdict. The report is in $PWD/report.md" >"$RAY_OUTPUT"
echo '<result></result>'
