# Any Debian image that has Node and npm.
ARG BASE=node:24-slim

FROM ${BASE} AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM ${BASE}
# Health checks that were written for the emulator call curl.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends curl ca-certificates \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/package.json /source/LICENSE /opt/busway/
COPY --from=build /source/node_modules /opt/busway/node_modules
COPY --from=build /source/dist /opt/busway/dist
RUN ln -s /opt/busway/dist/bundle/busway.js /usr/local/bin/busway \
 && install -d -o 1000 -g 1000 /var/lib/busway

# An embedded server keeps its data in busway-data under this directory. Mount a volume here to keep it.
WORKDIR /var/lib/busway
USER 1000:1000
EXPOSE 5672 5300 5671 443

HEALTHCHECK --interval=5s --start-period=10s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.EMULATOR_HTTP_PORT || parseInt(process.env.BUSWAY_PORT) || 5672}/health`).then((answer) => process.exit(answer.ok ? 0 : 1))"]
ENTRYPOINT ["node", "/opt/busway/dist/bundle/entrypoint.js"]
