# The input is the comment that came with the choice.
set -euo pipefail
cd "$RAYMOND_TASK_FOLDER"

{
  echo "# Release $(cat version): Approved"
  echo
  echo "By $RAY_ANSWERED_BY. $RAYMOND_INPUT"
  echo
  cat findings
} >report.md

echo "Approved. The report is in $PWD/report.md" >"$RAY_OUTPUT"
echo '<result></result>'
