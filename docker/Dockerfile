# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t mser-ocr:cpu .
#   docker build -f docker/Dockerfile --target cuda -t mser-ocr:cuda .
FROM python:3.14-slim-bookworm AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 185 --no-create-home spark
ENV PIP_NO_CACHE_DIR=1 \
    SPARK_HOME=/usr/local/lib/python3.14/site-packages/pyspark
COPY . /opt/mser-ocr
WORKDIR /tmp
# tini reaps the processes that a killed Python worker leaves behind.
ENTRYPOINT ["tini", "-s", "--", "/opt/mser-ocr/docker/entrypoint.sh"]

FROM base AS cpu
RUN pip install 'torch==2.16.*' --index-url https://download.pytorch.org/whl/cpu && pip install /opt/mser-ocr
USER spark

# torch's default Linux build brings its own CUDA libraries; the container runtime adds the driver.
FROM base AS cuda
RUN pip install /opt/mser-ocr
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER spark
