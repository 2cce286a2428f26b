"""Embeddings and the Qdrant index, which holds no text."""

import os

# ONNX Runtime and the hub's client report on their use, unless these are set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
