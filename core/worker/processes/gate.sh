# Makes a process group for one step and reports its number, as the first line of stdout. The
# group's leader reads a launch request from stdin and execs the step; this shell stays behind to
# pass on the exit status. launch_request.ts writes the request and keeps `_ray_*` free for us.

# This shell is in ray's group, and must outlive a signal to it. The step would inherit an ignored
# signal but not a handler, so they are only ignored after the fork.
trap : INT TERM HUP QUIT
exec 3<&0 4>&2 2>/dev/null
# Sizes are in bytes. This is not exported, and the step's own value comes with the request.
LC_ALL=C
# Only -N reads a pipe more than a byte at a time, but bash 3 lacks it.
[[ $BASH_VERSION < 4.1 ]] && _ray_exactly=-n || _ray_exactly=-N
set -fm
{
  exec <&3 3<&-
  _ray_path=$PATH
  read -r && read -r -d '' $_ray_exactly "$REPLY" || exit
  IFS=$'\377'
  for REPLY in $REPLY; do
    case $REPLY in
      =*) export "${REPLY:1}" ;;
      -*) unset -v "${REPLY:1}" ;;
      :*) _ray_special+=("${REPLY:1}") ;;
      +*) set -- "$@" "${REPLY:1}" ;;
      @*) cd -- "${REPLY:1}" || { printf '\0no_folder' >&4; exit; } ;;
    esac
  done

  # `hash` spares `exec` a second search, but takes a path on trust.
  if [[ $1 == */* ]] || ! hash -- "$1"; then
    # A step variable that happens to be named PATH must not hide bash.
    _ray_path=$(PATH=$_ray_path; type -P -- "$1") || { printf '\0no_program' >&4; exit; }
    set -- "$_ray_path" "${@:2}"
  fi
  [ ${#_ray_special[@]} = 0 ] || set -- /usr/bin/env -- "${_ray_special[@]}" "$@"
  exec -- "$@" 2>&4 4>&-
} &
# Under job control, `wait` would also return when the step is merely suspended.
set +m
trap '' INT TERM HUP QUIT
echo $!
exec <&- >&- 3<&- 4>&-
# Before `wait` returns, bash builds a table of ended jobs, which takes a fifth as long as a short
# step. This trap leaves before that, but can pass on no status other than 0.
trap 'wait $! && exit 0' CHLD
wait $!
