set -euo pipefail
cd "$RAYMOND_TASK_FOLDER"

# An upload lands in the ask's folder, under its slot's name.
upload=asks/$RAYMOND_ASK_ID/corrected.txt
if [ ! -f "$upload" ]; then
  echo "No file came with the answer. The command line takes none, so run this under ray serve." >&2
  exit 1
fi
cp "$upload" final.txt

# The document is anyone's text, so it travels by RAY_OUTPUT.
{
  if [ -s "$RAY_INPUT_FILE" ]; then echo "Comment: $(cat "$RAY_INPUT_FILE")"; fi
  if diff -u --strip-trailing-cr -L draft -L corrected draft.txt final.txt; then echo "No changes."; fi
  echo "The final text is in $PWD/final.txt"
} >"$RAY_OUTPUT"
echo '<result></result>'
