#!/bin/sh
set -e
case $1 in -* | *.conf) set -- redis-server "$@" ;; esac
[ "$1" = redis-server ] || exec "$@"
chown redis .
exec setpriv --reuid redis --regid redis --clear-groups "$@" --protected-mode no
