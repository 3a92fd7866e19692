# From the checkout's root: docker build -f deploy/Dockerfile -t shoal:0.1.0 .
ARG BASE=docker.io/library/debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY tools/install.sh tools/packages.txt tools/
RUN tools/install.sh build
COPY . .
RUN make build && deploy/image-root.sh build/release/shoal /image

FROM scratch
COPY --from=build /image/ /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["shoal"]
