name: an approval is recorded with its comment
setup: . "$RAY_TEST_DIR/repository.sh"
input: v1.2.0
asks:
  REVIEW:
    question_contains: LICENSE is missing
    answer: "approve: the licence can wait"
expect:
  states:
    main: [START, REVIEW, APPROVE]
    main_inspec1: [INSPECT]
    main_inspec2: [INSPECT]
    main_inspec3: [INSPECT]
  result_contains: Approved.
  check: |
    grep -x '# Release v1.2.0: Approved' "$RAYMOND_TASK_FOLDER/report.md"
    grep 'the licence can wait' "$RAYMOND_TASK_FOLDER/report.md"
