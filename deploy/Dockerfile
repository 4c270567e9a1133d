# One image for the workers, the endpoint, the dashboards, Prefect and MLflow. From the repository's root:
#   docker build -f deploy/Dockerfile -t spillover:0.1.0 .
#   docker build -f deploy/Dockerfile -t spillover:0.1.0-gpu --build-arg GPU=true .
FROM python:3.11-slim-bookworm AS build
ARG GPU=false
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 VIRTUAL_ENV=/opt/spillover
WORKDIR /source
COPY pyproject.toml constraints.txt ./
RUN pip install --no-cache-dir --constraint constraints.txt uv \
 && uv venv "$VIRTUAL_ENV" \
 && uv pip install --constraints constraints.txt --requirements pyproject.toml \
      --extra postgres --extra redis --extra ray
# `xgboost-cpu` has no CUDA. The full build goes in without its own NCCL, which would overwrite PyTorch's.
RUN if [ "$GPU" = true ]; then \
      uv pip uninstall xgboost-cpu \
      && uv pip install --no-deps "xgboost==$(sed -n 's/^xgboost-cpu==//p' constraints.txt)"; \
    fi
COPY . .
RUN uv pip install --no-deps .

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
