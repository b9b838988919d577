# Debian, because Temporal's SDK has no build for Alpine's musl.
FROM node:26.15.1-trixie-slim AS base
WORKDIR /app

FROM base AS build
COPY package.json package-lock.json ./
# Every native library comes prebuilt.
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM base
# The worker checks Temporal's TLS certificate against the system's root certificates.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN ln -s /app/dist/cli/main.js /usr/local/bin/countersign
ENV NODE_ENV=production
USER node
# The record key. A volume that is mounted here takes the directory's owner.
RUN mkdir -p /home/node/.local/state/countersign
EXPOSE 7420
ENTRYPOINT ["countersign"]
CMD ["server", "--host", "0.0.0.0"]
