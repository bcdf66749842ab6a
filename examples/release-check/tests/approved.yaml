name: a yes approves the release
setup: . "$RAY_TEST_DIR/repository.sh"
input: v1.2.0
asks:
  REVIEW:
    question_contains: LICENSE is missing
    answer: yes
expect:
  states:
    main: [START, REVIEW, REPORT]
    main_inspec1: [INSPECT]
    main_inspec2: [INSPECT]
    main_inspec3: [INSPECT]
  result_contains: Approved.
  check: |
    grep -x '# Release v1.2.0: Approved' "$RAYMOND_TASK_FOLDER/report.md"
