version: 1
extends: default
description: The default team, writing JavaScript for Node.js.
app:
  language: JavaScript for Node.js, with no packages
  interpreter: node
  entry: main.js
  image: node:22-slim
  test_command: node --test --test-reporter=tap
