"""Episodes, metrics and reports."""

import os

# Importing onnxruntime otherwise starts a thread that reports to Microsoft, and rules out a fork.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
