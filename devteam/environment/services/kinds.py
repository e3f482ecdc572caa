"""The servers that tests commonly need, known by the names of their images."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    """The texts are regular expressions."""

    images: str
    port: int
    drivers: str  # The words by which a project's files show that it talks to such a server.
    variables: str  # The words in the names of the variables that lead to such a server.
    clients: str = ""  # The programs in the image with which CI prepares a database.
    prefixes: tuple[str, ...] = ()  # Of the variables that configure the image.
    open_login: tuple[str, str] | None = None  # The variable that lets the image start without a password.


POSTGRES = Kind(
    "postgres|postgresql|postgis|pgvector|timescaledb(-ha)?|pgautoupgrade",
    5432,
    r"psycopg\w*|asyncpg|pg8000|pgx?|pq|postgres\w*|postgis",
    "DB|DATABASE|SQL[A-Z]*|POSTGRES(QL)?|PG[A-Z]*",
    "psql|createdb|createuser|dropdb",
    ("POSTGRES_",),
    ("POSTGRES_HOST_AUTH_METHOD", "trust"),
)
MYSQL = Kind(
    "mysql|mysql-server|mariadb|percona(-server)?",
    3306,
    r"\w*mysql\w*|mariadb|asyncmy",
    "DB|DATABASE|SQL[A-Z]*|MYSQL|MARIADB",
    "mysql|mariadb|mysqladmin",
    ("MYSQL_", "MARIADB_"),
    ("MYSQL_ALLOW_EMPTY_PASSWORD", "yes"),
)
REDIS = Kind(
    "redis|redis-stack(-server)?|valkey|keydb",
    6379,
    r"\w*redis\w*|valkey|bullmq|bull|arq|rq|jedis|lettuce",
    "REDIS|VALKEY|CACHE|BROKER",
)
KINDS = (
    POSTGRES,
    MYSQL,
    REDIS,
    Kind("mongo|mongodb(-community-server)?", 27017, r"\w*mongo\w*|motor|beanie", "MONGO(DB)?"),
    Kind("memcached", 11211, r"\w*memcache\w*|pylibmc|memjs", "MEMCACHED?|CACHE"),
    Kind("rabbitmq", 5672, r"\w*amqp\w*|pika|kombu|celery|rabbitmq", "RABBITMQ|AMQP|BROKER"),
    Kind("elasticsearch|opensearch", 9200, r"elasticsearch\w*|opensearch\w*", "ELASTICSEARCH|OPENSEARCH"),
    Kind("clickhouse(-server)?", 8123, r"clickhouse\w*", "CLICKHOUSE"),
)
# Fakes of outside services. They are started only if CI names them.
FAKES = re.compile(
    r"mailpit|mailhog|mailcatcher|maildev|minio|localstack|azurite|dynamodb-local|fake-gcs-server|httpbin"
)


def base_name(image: str) -> str:
    """`docker.io/library/postgres:16` gives `postgres`."""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[0]


def kind_of(image: str) -> Kind | None:
    return next((kind for kind in KINDS if re.fullmatch(kind.images, base_name(image))), None)
