#!/bin/sh
# Like the official entry point, it sets the database up on a temporary server that has only a Unix socket.
set -e
case $1 in -*) set -- mysqld "$@" ;; esac
[ "$1" = mysqld ] || exec "$@"
if [ "$(id -u)" = 0 ]; then
  mkdir -p /run/mysqld
  chown -R mysql /var/lib/mysql /run/mysqld
  exec setpriv --reuid mysql --regid mysql --clear-groups "$0" "$@"
fi
if [ ! -d /var/lib/mysql/mysql ]; then
  if [ -z "$MYSQL_ROOT_PASSWORD$MYSQL_ALLOW_EMPTY_PASSWORD$MYSQL_RANDOM_ROOT_PASSWORD" ]; then
    echo "Error: the database is new, and MYSQL_ROOT_PASSWORD is not set." >&2
    exit 1
  fi
  mysql_install_db --auth-root-authentication-method=normal --skip-test-db
  "$@" --skip-networking &
  until mysqladmin -uroot ping >/dev/null 2>&1; do kill -0 $!; sleep 0.1; done
  {
    [ -z "$MYSQL_DATABASE" ] || echo "CREATE DATABASE \`$MYSQL_DATABASE\`;"
    [ -z "$MYSQL_USER" ] || echo "CREATE USER '$MYSQL_USER'@'%' IDENTIFIED BY '$MYSQL_PASSWORD';"
    [ -z "$MYSQL_USER" ] || [ -z "$MYSQL_DATABASE" ] || echo "GRANT ALL ON \`$MYSQL_DATABASE\`.* TO '$MYSQL_USER'@'%';"
    echo "DELETE FROM mysql.global_priv WHERE user = 'root' AND host <> 'localhost'; FLUSH PRIVILEGES;"
    echo "GRANT ALL ON *.* TO 'root'@'%' IDENTIFIED BY '$MYSQL_ROOT_PASSWORD' WITH GRANT OPTION;"
    echo "ALTER USER 'root'@'localhost' IDENTIFIED BY '$MYSQL_ROOT_PASSWORD'; SHUTDOWN;"
  } | mysql -uroot
  wait
fi
exec "$@"
