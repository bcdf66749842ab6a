# A week with no answer leads here too.
echo "Not approved. $RAYMOND_INPUT" >"$RAY_OUTPUT"
echo '<result></result>'
