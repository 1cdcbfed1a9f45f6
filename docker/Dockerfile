# From the root of the checkout:
#   docker build -f docker/Dockerfile -t oxide-cache .                       WordPress with the cache
#   docker build -f docker/Dockerfile -t oxide-cache-test --target test .    the PHPUnit suites

FROM docker.io/library/rust:1.100-slim-trixie AS tools
WORKDIR /src
ENV XDG_CACHE_HOME=/opt
COPY scripts/lib/common.sh scripts/lib/packages.sh scripts/lib/wordpress.sh scripts/lib/
RUN bash -c '. scripts/lib/common.sh && need_build_tools && need_commands zip dpkg-shlibdeps=dpkg-dev'
RUN bash -c '. scripts/lib/common.sh && need_wordpress'

FROM tools AS packages
COPY . .
RUN --mount=type=cache,target=/var/cache/target \
    CARGO_TARGET_DIR=/var/cache/target scripts/package && cp /var/cache/target/release/libocp.so dist/

FROM tools AS test
RUN bash -c '. scripts/lib/common.sh && need_servers && need_commands phpunit unzip'
COPY --from=packages /src .
# The packaging tests read the crates' licences.
RUN cargo fetch --locked
ENV OCP_EXTENSION=/src/dist/libocp.so
ENTRYPOINT ["scripts/test", "php"]

FROM docker.io/library/debian:trixie-slim AS wordpress
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        apache2 ca-certificates libapache2-mod-php php-curl php-gd php-mbstring php-mysql php-xml php-zip unzip \
    && rm -rf /var/lib/apt/lists/* /var/www/html/index.html
COPY --from=tools /opt/oxide-cache/wordpress-* /usr/src/wordpress
COPY --from=packages /src/dist/*.deb /src/dist/oxide-cache-*.zip /usr/src/oxide-cache/
COPY docker/wordpress /usr/src/docker
RUN dpkg -i /usr/src/oxide-cache/*.deb \
    && cp /usr/src/docker/apache.conf /etc/apache2/conf-enabled/wordpress.conf \
    && a2enmod -q rewrite \
    && ln -sf /dev/stderr /var/log/apache2/error.log \
    && ln -sf /dev/stdout /var/log/apache2/access.log
VOLUME /var/www/html
EXPOSE 80
ENTRYPOINT ["/usr/src/docker/start"]
