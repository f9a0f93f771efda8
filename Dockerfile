# docs/operating.md has the flags for running it, with a mount or without.
FROM node:22-bookworm-slim AS build
WORKDIR /source
COPY . .
RUN npm pack && npm install --global --ignore-scripts --prefix /opt/beadfs ./beadfs-*.tgz

FROM node:22-bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates fuse3 \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node -m 700 /data
COPY --from=build /opt/beadfs /opt/beadfs
ENV PATH=/opt/beadfs/bin:$PATH BEADFS_HOME=/data
USER node
WORKDIR /home/node
VOLUME /data
EXPOSE 7468
ENTRYPOINT ["beadfs"]
CMD ["up", "--foreground"]
