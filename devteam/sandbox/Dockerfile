ARG BASE=python:3.12-slim-bookworm
FROM ${BASE}

# Xvfb gives window apps a display, and curl lets examples request a web app.
RUN apt-get update \
    && apt-get install -y --no-install-recommends curl fonts-dejavu-core libtk8.6 xvfb \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m pip install --no-cache-dir "pytest>=8,<10"
