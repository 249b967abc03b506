# Build from the repository's root: docker build -f deploy/Dockerfile -t parksight .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
RUN python -m venv /opt/parksight
COPY deploy/requirements.txt deploy/
RUN /opt/parksight/bin/pip install --no-cache-dir -r deploy/requirements.txt
COPY . .
RUN /opt/parksight/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim-bookworm
COPY --from=build /opt/parksight /opt/parksight
COPY deploy/healthcheck.py /opt/parksight/
RUN useradd --uid 1000 parksight && install -d -o parksight /site
ENV PATH=/opt/parksight/bin:$PATH
USER 1000
WORKDIR /site
VOLUME /site
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "/opt/parksight/healthcheck.py"]
ENTRYPOINT ["parksight"]
CMD ["serve", "/site", "--host", "0.0.0.0"]
