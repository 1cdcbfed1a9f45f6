# A site to try the cache on. Only WordPress is published, and only on loopback.
#
#   docker compose -f docker/compose.yaml up                       one Redis    http://localhost:8080
#   docker compose -f docker/compose.yaml --profile sentinel up    + Sentinel   http://localhost:8081
#   docker compose -f docker/compose.yaml --profile cluster up     + Cluster    http://localhost:8082
#   docker compose -f docker/compose.yaml run --rm test            the PHPUnit suites

name: oxide-cache

x-wordpress: &wordpress
  build: { context: .., dockerfile: docker/Dockerfile, target: wordpress }

x-database: &database
  WORDPRESS_DB_PASSWORD: &password ${DB_PASSWORD:-wordpress}

x-healthy: &healthy
  condition: service_healthy

x-redis: &redis
  image: docker.io/library/redis:8
  command: redis-server --save "" --maxmemory 256mb --maxmemory-policy allkeys-lru
  tmpfs: [/data]
  healthcheck: { test: [CMD, redis-cli, ping], interval: 2s, retries: 30 }

x-sentinel: &sentinel
  <<: *redis
  profiles: [sentinel]
  depends_on: { primary: *healthy, replica: *healthy }
  # Sentinel rewrites its configuration file. It is given an address, since a stopped container loses its name.
  command:
    - sh
    - -ec
    - |
      cat >/data/sentinel.conf <<EOF
      port 6379
      sentinel monitor cache $$(getent hosts primary | cut -d' ' -f1) 6379 2
      sentinel down-after-milliseconds cache 2000
      EOF
      exec redis-server /data/sentinel.conf --sentinel --protected-mode no

x-node: &node
  <<: *redis
  profiles: [cluster]
  command: redis-server --save "" --maxmemory 256mb --maxmemory-policy allkeys-lru --cluster-enabled yes

services:
  mariadb:
    image: docker.io/library/mariadb:11
    environment:
      MARIADB_RANDOM_ROOT_PASSWORD: "yes"
      MARIADB_DATABASE: wordpress
      MARIADB_USER: wordpress
      MARIADB_PASSWORD: *password
    volumes: [database:/var/lib/mysql]
    healthcheck: { test: [CMD, healthcheck.sh, --connect, --innodb_initialized], interval: 2s, retries: 60 }

  redis: *redis

  wordpress:
    <<: *wordpress
    depends_on: { mariadb: *healthy, redis: *healthy }
    environment:
      <<: *database
      OBJECTCACHE_CONFIG: '{"host": "redis"}'
    ports: ["127.0.0.1:8080:80"]
    volumes: [site:/var/www/html]

  primary:
    <<: *redis
    profiles: [sentinel]

  replica:
    <<: *redis
    profiles: [sentinel]
    command: redis-server --save "" --maxmemory 256mb --maxmemory-policy allkeys-lru --replicaof primary 6379

  sentinel-1: *sentinel
  sentinel-2: *sentinel
  sentinel-3: *sentinel

  wordpress-sentinel:
    <<: *wordpress
    profiles: [sentinel]
    depends_on: { mariadb: *healthy, sentinel-1: *healthy, sentinel-2: *healthy, sentinel-3: *healthy }
    environment:
      <<: *database
      WORDPRESS_TABLE_PREFIX: sentinel_
      OBJECTCACHE_CONFIG: '{"service": "cache", "sentinels": ["sentinel-1:6379", "sentinel-2:6379", "sentinel-3:6379"]}'
    ports: ["127.0.0.1:8081:80"]
    volumes: [site-sentinel:/var/www/html]

  node-1: *node
  node-2: *node
  node-3: *node

  cluster-setup:
    image: docker.io/library/redis:8
    profiles: [cluster]
    depends_on: { node-1: *healthy, node-2: *healthy, node-3: *healthy }
    command:
      - sh
      - -ec
      - |
        redis-cli -h node-1 cluster info | grep -q cluster_slots_assigned:16384 ||
          redis-cli --cluster create node-1:6379 node-2:6379 node-3:6379 --cluster-yes

  wordpress-cluster:
    <<: *wordpress
    profiles: [cluster]
    depends_on: { mariadb: *healthy, cluster-setup: { condition: service_completed_successfully } }
    environment:
      <<: *database
      WORDPRESS_TABLE_PREFIX: cluster_
      OBJECTCACHE_CONFIG: '{"cluster": ["node-1:6379", "node-2:6379", "node-3:6379"]}'
    ports: ["127.0.0.1:8082:80"]
    volumes: [site-cluster:/var/www/html]

  test:
    profiles: [test]
    build: { context: .., dockerfile: docker/Dockerfile, target: test }
    init: true

volumes:
  database:
  site:
  site-sentinel:
  site-cluster:
