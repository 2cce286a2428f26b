FROM python:3.13.15-slim-trixie AS base
# Left empty, a new store takes the default model, and any other keeps its own.
ARG FOREWORD_EMBEDDING_MODEL=
ENV PATH=/opt/foreword/bin:$PATH \
    HF_HOME=/opt/model \
    FOREWORD_EMBEDDING_MODEL=$FOREWORD_EMBEDDING_MODEL

FROM base AS build
COPY . /source
RUN python -m venv /opt/foreword && pip install --no-cache-dir /source
# The model is part of the image, so a container downloads nothing when it starts.
RUN python -c "from foreword.index.embedder import Embedder; from foreword.settings import Settings; \
    Embedder(Settings().embedding_model)"

FROM base
RUN useradd --uid 10001 --create-home foreword && install -d -o foreword -m 700 /data
COPY --from=build /opt/foreword /opt/foreword
COPY --from=build --chown=foreword /opt/model /opt/model
ENV FOREWORD_DATA=/data
USER 10001
WORKDIR /home/foreword
RUN python -c "from foreword.text.secrets import load_scanner; load_scanner()"
EXPOSE 8420
ENTRYPOINT ["foreword"]
CMD ["serve", "--host", "0.0.0.0"]
