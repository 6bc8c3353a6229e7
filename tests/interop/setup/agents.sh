#!/bin/sh
# Installs the official Python SDKs that tests/agents runs as command workloads.
exec sh "$(dirname "$0")/venv" agents openai==3.76.1 anthropic==2.25.0 google-genai==3.12.0
