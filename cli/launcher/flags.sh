# The one list of Deno's flags. The launcher runs this file, and permissions.ts reads it.

# Nothing is fetched or read from a config file. With no-legacy-abort, a request's signal means
# that its caller hung up, and nothing else. V8 gives memory back once a program has gone quiet,
# but by default only looks half a minute later. It also keeps the heap of a thread that has ended.
# A smaller young space makes busy daemons copy each request, and a larger one raises peak memory.
# Collecting it in parallel would wait for threads that a busy machine is not running.
run_flags='-q --no-config --no-lock --no-npm --no-remote --unstable-no-legacy-abort --v8-flags=--gc-memory-reducer-start-delay-ms=1000,--memory-reducer-delay-ms=1000,--max-semi-space-size=16,--no-parallel-scavenge,--no-memory-pool-share-memory-on-teardown'

# What ray itself may do. It confines ray, not the steps that it starts.
grants='--allow-read=. --allow-write=. --allow-run=bash --allow-env --allow-net'
