# This file makes ray serve offer the folder as a workflow. Every key is optional.
name: Hello
description: Says hello, or has Claude Code write a short poem about a topic.
input:
  mode: optional
  label: Topic
