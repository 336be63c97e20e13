# Serves a model's predictions from the plain install, with no torch. See docs/sharing.md.
#
#   docker build -t fewfit .
#   docker run --rm -p 127.0.0.1:8000:8000 -v "$PWD/model:/model:ro" fewfit
FROM python:3.11-slim AS build
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN python -m venv /opt/fewfit && /opt/fewfit/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
COPY --from=build /opt/fewfit /opt/fewfit
RUN useradd --create-home --uid 1000 fewfit
USER 1000
# Caches go to /tmp, so that --read-only needs only --tmpfs /tmp, and any --user will do.
ENV PATH=/opt/fewfit/bin:$PATH FEWFIT_HOME=/tmp/store FEWFIT_CACHE=/tmp/features HF_HOME=/tmp/hub
EXPOSE 8000
# The address is not loopback, so each request needs a token: FEWFIT_TOKEN, or the one in the log.
ENTRYPOINT ["fewfit", "serve", "--predict-only", "--host", "0.0.0.0", "--port", "8000"]
CMD ["/model"]
