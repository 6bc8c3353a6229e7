#!/bin/sh
# Installs the SDKs that tests/cloud runs.
exec sh "$(dirname "$0")/venv" cloud botocore==1.45.8 grpcio==1.86.1 google-cloud-storage==3.18.2
