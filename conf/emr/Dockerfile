# Packs the package and its dependencies on Amazon Linux 2023, the system of EMR 7 and later.
# From the top of the checkout, with the workers' architecture (linux/arm64 for Graviton):
#
#   docker build --platform linux/amd64 --file conf/emr/Dockerfile --output dist/emr .
FROM public.ecr.aws/amazonlinux/amazonlinux:2023 AS packer
RUN dnf install --assumeyes python3.11 python3.11-pip && python3.11 -m venv /environment
WORKDIR /project
COPY pyproject.toml README.md ./
COPY scripts scripts
COPY recsys_spark recsys_spark
RUN /environment/bin/python scripts/platform_wheel.py /wheel
# Spark 3.5, which EMR 7 runs, supports NumPy 1 only.
RUN /environment/bin/pip install /wheel/*.whl "numpy<2" venv-pack
RUN /environment/bin/venv-pack --prefix /environment --output /environment.tar.gz

FROM scratch
COPY --from=packer /environment.tar.gz /
COPY jobs/*.py /jobs/
