# Stand-ins are lenient: an Alpine tag is Debian with compilers, and an `apk` that asks Debian.
ARG FLAVOUR=slim

FROM lab/root AS slim
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin SSL_CERT_FILE=/etc/ssl/lab.crt \
    NODE_EXTRA_CA_CERTS=/etc/ssl/lab.crt PIP_CERT=/etc/ssl/lab.crt REQUESTS_CA_BUNDLE=/etc/ssl/lab.crt
RUN printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
CMD ["bash"]

FROM slim AS distroless
RUN useradd -m -u 65532 nonroot
CMD []

FROM slim AS full
RUN apt-get update && apt-get install -y --no-install-recommends \
    build-essential python3 git curl wget pkg-config procps unzip libpq-dev libssl-dev

FROM full AS alpine
RUN apt-get install -y --no-install-recommends python3-venv python3-pip gettext-base dumb-init tini gosu sqlite3 \
    netcat-openbsd nginx jq libcap2-bin supervisor \
 && ln -s /usr/sbin/gosu /sbin/su-exec && ln -s /usr/bin/tini /sbin/tini \
 && ln -sf userdel /usr/sbin/deluser && ln -sf groupdel /usr/sbin/delgroup && ln -sf bash /bin/sh && ln -s bash /bin/ash
COPY --chmod=755 adduser addgroup apk /usr/sbin/

FROM alpine AS nginx
RUN useradd -r nginx && mkdir -p /var/cache/nginx /docker-entrypoint.d && ln -sf /dev/stderr /var/log/nginx/error.log \
 && echo 'user nginx; pid /run/nginx.pid; events {} http { include mime.types; include conf.d/*.conf; }' > /etc/nginx/nginx.conf \
 && echo 'server { listen 80; root /usr/share/nginx/html; }' > /etc/nginx/conf.d/default.conf
COPY --chmod=755 start-nginx /docker-entrypoint.sh
EXPOSE 80
ENTRYPOINT ["/docker-entrypoint.sh"]
CMD ["nginx", "-g", "daemon off;"]

FROM slim AS redis
RUN apt-get update && apt-get install -y --no-install-recommends redis-server \
 && printf '#!/bin/sh\n[ "$1" = redis-server ] && shift && exec redis-server "$@" --protected-mode no\nexec "$@"\n' > /start \
 && chmod +x /start
EXPOSE 6379
ENTRYPOINT ["/start"]
CMD ["redis-server"]

FROM slim AS postgres
RUN apt-get update && apt-get install -y --no-install-recommends postgresql gosu \
 && install -d -o postgres /var/lib/postgresql/data
ENV PATH=/usr/lib/postgresql/15/bin:$PATH
COPY --chmod=755 start-postgres /
EXPOSE 5432
ENTRYPOINT ["/start-postgres"]

FROM slim AS mysql
RUN apt-get update && apt-get install -y --no-install-recommends mariadb-server && rm -rf /var/lib/mysql/* \
 && printf '#!/bin/sh\nexec mariadb-admin -h 127.0.0.1 ping\n' > /usr/bin/healthcheck.sh && chmod +x /usr/bin/healthcheck.sh
COPY --chmod=755 start-mysql /
EXPOSE 3306
ENTRYPOINT ["/start-mysql"]

FROM slim AS mongo
COPY runtime /usr/local
RUN mkdir -p /data/db
EXPOSE 27017
CMD ["mongod", "--bind_ip_all"]

FROM $FLAVOUR AS node
COPY runtime /usr/local
# A package mirror may serve no signatures for Corepack to check.
ENV npm_config_nodedir=/usr/local COREPACK_INTEGRITY_KEYS=0
RUN useradd -m -u 1000 node && npm install --global --force yarn@1
CMD ["node"]

FROM $FLAVOUR AS bun
COPY runtime /usr/local
RUN useradd -m -u 1000 bun && ln -sf bun /usr/local/bin/node && ln -sf bun /usr/local/bin/bunx
WORKDIR /home/bun/app
CMD ["bun"]

FROM $FLAVOUR AS python
COPY runtime /usr/local
CMD ["python3"]

FROM python AS uv
RUN cp /usr/local/bin/uv /usr/local/bin/uvx /

FROM $FLAVOUR AS golang
COPY runtime /usr/local
ENV GOPATH=/go GOTOOLCHAIN=local CC=gcc CXX=g++ PATH=/go/bin:/usr/local/go/bin:$PATH
# The real Alpine image has no C compiler until one is added.
RUN [ -e /usr/sbin/apk ] || go env -w CGO_ENABLED=1
WORKDIR /go

FROM $FLAVOUR AS rust
COPY runtime /usr/local
ENV CARGO_HOME=/usr/local/cargo CARGO_HTTP_CAINFO=/etc/ssl/lab.crt PATH=/usr/local/cargo/bin:$PATH
RUN mkdir -p $CARGO_HOME

FROM $FLAVOUR AS java
RUN rm /usr/local/man
COPY runtime /usr/local
COPY cacerts /etc/ssl/lab.jks
ENV JAVA_HOME=/usr/local/lib/jvm JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=/etc/ssl/lab.jks
