#!/usr/bin/env bash
# Build the environment that runs mem0_peer.py. Needs python3 and micromamba.
set -euo pipefail
env=${1:?usage: mem0_env.sh DIR}

python3 -m venv "$env"
"$env/bin/pip" install --quiet --no-compile torch==2.13.0
"$env/bin/pip" install --quiet --no-compile mem0ai==2.2.1 sentence-transformers fastembed spacy onnx

# mem0 lemmatises with a spaCy model that is on conda-forge but not on PyPI.
model=$(mktemp -d)
trap 'rm -rf "$model"' EXIT
micromamba create --yes --quiet --no-deps --prefix "$model/env" --channel conda-forge spacy-model-en_core_web_sm
packages=$("$env/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
find "$model/env" -type d -name 'en_core_web_sm*' -prune -exec cp -rL {} "$packages" \;
"$env/bin/python" -c 'import spacy; spacy.load("en_core_web_sm")'
