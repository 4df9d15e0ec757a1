# From the repository's root:
#   docker build -f deploy/Dockerfile -t deixis:cpu .
#   docker build -f deploy/Dockerfile -t deixis:gpu --build-arg DEVICE=gpu .
ARG DEVICE=cpu

FROM python:3.14-slim AS base
ENV UV_SYSTEM_PYTHON=1 UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
# KubeRay's health probes call wget. Debian drops old versions, so a pin would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir "uv>=0.8,<1"
WORKDIR /opt/deixis
# The dependencies come first, so that a change to the code leaves their layers cached.
COPY pyproject.toml .

# `ray[default]` adds the job server, which a RayJob submits to.
FROM base AS cpu
RUN uv pip install --torch-backend cpu -r pyproject.toml --extra video "ray[default]"

# The wheels bring their own CUDA libraries, and the host's container toolkit brings the driver.
FROM base AS gpu
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Both FAISS wheels own the same files, so one has to go before the other comes.
RUN uv pip install -r pyproject.toml --extra video "ray[default]" \
    && uv pip uninstall faiss-cpu \
    && uv pip install "faiss-gpu>=1.15.1,<2"

# hadolint ignore=DL3006
FROM ${DEVICE}
COPY . /opt/deixis
RUN uv pip install --no-deps /opt/deixis \
    && useradd --create-home --uid 1000 deixis \
    && install -d -o deixis -g deixis /index /models
USER 1000:1000
WORKDIR /home/deixis
# Ray posts one usage report even when they are off, and asks the cloud's metadata addresses who hosts it
# unless HOME holds a cluster configuration.
ENV HOME=/home/deixis \
    DEIXIS_INDEX=/index \
    DEIXIS_CACHE=/models/deixis \
    HF_HOME=/models/huggingface \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
# With the models in the image, no worker downloads anything.
RUN echo "{}" > ray_bootstrap_config.yaml && deixis prepare
CMD ["deixis", "--help"]
