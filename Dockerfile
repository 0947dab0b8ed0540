FROM python:3.11-slim AS build
RUN python -m venv /opt/berth
WORKDIR /src
COPY . .
RUN /opt/berth/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/berth /opt/berth
ENV PATH=/opt/berth/bin:$PATH
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["berth"]
CMD ["--help"]
