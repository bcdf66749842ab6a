name: outside a repository it says so
expect:
  states: [START]
  failure: in a git repository that has a commit
