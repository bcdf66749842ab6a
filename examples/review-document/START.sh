set -euo pipefail
cd "$RAYMOND_TASK_FOLDER"

if [ -s "$RAY_INPUT_FILE" ]; then
  cp "$RAY_INPUT_FILE" draft.txt
else
  printf '%s\n' "Our ofice is closed on Friday." "We are back on Monday." >draft.txt
fi

# A display file's path starts from the task folder. A slot takes exactly one file.
echo '<ask next="COMPARE" display_files="draft.txt" upload_slots="corrected.txt:text/plain">'\
'Please download the draft, correct it, and upload your copy. Add a comment if you like.</ask>'
