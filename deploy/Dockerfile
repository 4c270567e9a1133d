# One image for the workers, the endpoint, the workbench, Prefect and MLflow. From the repository's root:
#   docker build -f deploy/Dockerfile -t spillover:0.2.0 .
#   docker build -f deploy/Dockerfile -t spillover:0.2.0-gpu --build-arg GPU=true .
# To install from a mirror, add: --secret id=pip,src=pip.conf
FROM python:3.11-slim-bookworm AS build
ARG GPU=false
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 PIP_NO_CACHE_DIR=1 PATH=/opt/spillover/bin:$PATH
WORKDIR /source
COPY pyproject.toml constraints.txt scripts/install.py ./
RUN --mount=type=secret,id=pip,target=/etc/pip.conf \
    python3.11 -m venv /opt/spillover \
 && pip install uv \
 && python install.py --constraints constraints.txt --requirements pyproject.toml \
      --extra postgres --extra redis --extra ray
# `xgboost-cpu` has no CUDA. The full build goes in without its own NCCL, which would overwrite PyTorch's.
RUN --mount=type=secret,id=pip,target=/etc/pip.conf \
    if [ "$GPU" = true ]; then \
      pip uninstall --yes xgboost-cpu && python install.py --no-deps --constraints constraints.txt xgboost; \
    fi
COPY . .
RUN --mount=type=secret,id=pip,target=/etc/pip.conf python install.py --no-deps .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group spillover \
 && install --directory --owner 10001 --group 10001 /project /artifacts
COPY --from=build /opt/spillover /opt/spillover
# USER and HOME let it run under any user id.
ENV PATH=/opt/spillover/bin:$PATH USER=spillover HOME=/tmp PYTHONSAFEPATH=1 PYTHONUNBUFFERED=1
# `spillover` sets these itself, but `prefect` and `mlflow` also run here.
ENV DO_NOT_TRACK=1 \
    BENTOML_DO_NOT_TRACK=true \
    GX_ANALYTICS_ENABLED=false \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    RAY_USAGE_STATS_ENABLED=0
USER 10001:10001
WORKDIR /project
CMD ["spillover", "--help"]
