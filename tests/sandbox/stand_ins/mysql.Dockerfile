# A stand-in for the official mysql image, from Debian's MariaDB.
ARG BASE
FROM ${BASE}
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends mariadb-server && rm -rf /var/lib/mysql/* \
    && sed -i '/^bind-address/d' /etc/mysql/mariadb.conf.d/50-server.cnf
COPY mysql.sh /usr/local/bin/docker-entrypoint.sh
VOLUME /var/lib/mysql
EXPOSE 3306
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["mysqld"]
