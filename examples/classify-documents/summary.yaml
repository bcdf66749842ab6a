# A real one would have a prompt here, for an agent to write the summary.
states:
  START:
    sh: echo "<result>Filed $RAYMOND_INPUT</result>"
