# yaml-language-server: $schema=../schema/workflow.schema.json
# Needs `pip install mcp-server-git`.
description: Reads a git repository's recent commits through MCP, and writes release notes.
workflowType: Sequential
inputs:
  repository: {type: string, description: The path of a git repository., default: .}
  commits: {type: integer, minimum: 1, maximum: 200, default: 20}
task: Read the last {{ inputs.commits }} commits of the repository at {{ inputs.repository }}
defaults: {modelId: gpt-6.1-terra}

mcpServers:
  - name: git
    command: mcp-server-git
    allowedTools: [git_log, git_show]  # It can read, and nothing else.

agents:
  - name: Historian
    instructions: >-
      Read the log with git_log. Use git_show where a message does not say what changed.
      List the changes that a user would notice.
    mcpServers: [git]
    output:
      changes:
        - properties:
            kind: {enum: [feature, fix, breaking]}
            summary: string
  - name: Writer
    instructions: Write release notes in Markdown, breaking changes first. Add nothing of your own.
    prompt: |-
      {% for change in Historian.changes -%}
      {{ change.kind }}: {{ change.summary }}
      {% else -%}
      Nothing has changed for users.
      {% endfor %}
