# Functions on process groups. Deno may signal only its own children, so bash does it.

trap '' INT TERM HUP QUIT PIPE

# Prints "pid group session state age_in_seconds" for every process. The session is 0 if unknown.
list_processes() {
  if [ -r /proc/$$/stat ]; then list_from_proc; else list_from_ps; fi
}

# Slim Linux images have no ps.
list_from_proc() {
  local file stat now_ticks
  # /proc/uptime is rewritten in some containers, but a new process always starts now.
  for file in /proc/self/stat /proc/[0-9]*/stat; do
    stat=
    read -r -d '' stat <"$file"
    [ -n "$stat" ] || continue
    set -- ${stat##*) }
    [ -n "$now_ticks" ] || { now_ticks=${20}; continue; }
    echo "${stat%% *} $3 $4 $1 $(((now_ticks - ${20}) / 100))"
  done
}

list_from_ps() {
  local pid group state elapsed
  ps -A -o pid= -o pgid= -o state= -o etime= | while read -r pid group state elapsed; do
    # [[days-]hours:]minutes:seconds
    set -- 0 0 ${elapsed//[-:]/ }
    shift $(($# - 4))
    echo "$pid $group 0 ${state:0:1} $((((10#$1 * 24 + 10#$2) * 60 + 10#$3) * 60 + 10#$4))"
  done
}

signal_groups() {
  local signal=$1 group reached=1
  shift
  for group; do kill "-$signal" -- "-$group" && reached=0; done
  return $reached
}

# A zombie still takes signals, and stays for good where process 1 collects no orphans.
any_alive() {
  signal_groups 0 "$@" || return
  list_processes | {
    while read -r _ group _ state _; do
      [[ $state != Z && " $* " == *" $group "* ]] && exit 0
    done
    exit 1
  }
}

# Usage: wait_until_gone SECONDS GROUP...
wait_until_gone() {
  sleep "$1" &
  local timer=$! pause=0.01
  shift
  while any_alive "$@"; do
    kill -0 $timer || return 1
    sleep $pause
    pause=0.05
  done
  kill -KILL $timer
  wait $timer
  return 0
}

end_groups() {
  signal_groups TERM "$@" || return 0
  # A suspended process acts on SIGTERM only once it runs again.
  signal_groups CONT "$@"
  wait_until_gone 2 "$@"
  # Also when they seem gone: a process whose first thread has ended is listed as a zombie.
  signal_groups KILL "$@" || return 0
  # Not even SIGKILL ends another user's process, or one that is stuck in the kernel.
  wait_until_gone 10 "$@"
}

interrupt_groups() {
  signal_groups INT "$@" && wait_until_gone 1 "$@"
  end_groups "$@"
}
