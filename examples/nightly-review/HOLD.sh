echo "Not released${RAYMOND_INPUT:+: $RAYMOND_INPUT}" >"$RAY_OUTPUT"
echo '<result></result>'
