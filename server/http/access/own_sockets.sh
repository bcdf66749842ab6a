# Lists TCP sockets for own_sockets.ts, since ray itself may not read /proc.
# $1 is the daemon's port, $2 is tcp or tcp6, and $3 the callers' ports in hexadecimal, as A|B.
if [ -r /proc/net/tcp ]; then
  echo "uid $EUID"
  exec grep -E "^ *[0-9]+: [0-9A-F]+:($3) " "/proc/net/$2"
fi
PATH=$PATH:/usr/sbin exec lsof -nPw -a -u "$EUID" -i "TCP:$1" -F n
