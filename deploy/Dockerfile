# From the checkout's root: docker build -f deploy/Dockerfile -t shoal:0.1.0 .
# With --target python it is the image for the workers of PyTorch models.
ARG BASE=docker.io/library/debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY tools/install.sh tools/packages.txt tools/
RUN tools/install.sh build
COPY . .
RUN make build && deploy/image-root.sh build/release/shoal /image

FROM build AS wheel
RUN make wheel

FROM ${BASE} AS python
COPY --from=wheel /src/build/dist/ /tmp/dist/
RUN apt-get update -qq \
 && apt-get install -y -qq --no-install-recommends ca-certificates python3-venv \
 && python3 -m venv /opt/shoal \
 && /opt/shoal/bin/pip install --no-cache-dir "$(echo /tmp/dist/*.whl)[torch]" \
 && useradd --uid 65532 --home-dir /tmp --no-create-home shoal \
 && rm -r /tmp/dist /var/lib/apt/lists/*
ENV PATH=/opt/shoal/bin:/usr/local/bin:/usr/bin:/bin
# GKE mounts the GPU's driver there.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 65532:65532
ENTRYPOINT ["shoal"]

FROM scratch
COPY --from=build /image/ /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["shoal"]
