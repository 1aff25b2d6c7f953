# One image for the client, the scheduler and the workers. From the project's root:
#   docker build -f deploy/Dockerfile -t kgica .
FROM python:3.14-slim

COPY pyproject.toml README.md LICENSE /src/
COPY kgica_dask /src/kgica_dask
COPY deploy/bin/ /usr/local/bin/
# hadolint ignore=DL3013
RUN pip install --no-cache-dir "/src[anndata,dashboard,gateway,http,jaspar,s3]" \
    && useradd --create-home --uid 1000 kgica

USER 1000
WORKDIR /home/kgica
ENV NUMBA_CACHE_DIR=/home/kgica/.cache/numba
# Compiles the kernels, so that workers with this kind of processor needn't.
RUN kgica demo --out demo && rm -r demo

CMD ["kgica", "--help"]
