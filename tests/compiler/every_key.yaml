# Specs that between them use every key of the schema, for test_schema_keys.py.

graph:
  $schema: workflow.schema.json
  name: every
  description: Uses most keys.
  workflowType: Conditional
  inputs:
    topics: {items: string, minItems: 1, maxItems: 3}
    size: {type: integer, minimum: 1, maximum: 9, default: 2, description: How many.}
    tone: {enum: [dry, warm]}
    author: {properties: {name: string}}
  task: Write.
  providers: &providers
    local:
      baseUrl: http://localhost:1/v1
      apiKey: ${KEY}
      headers: {X-Team: a}
      api: chat
      extraBody: {seed: 1}
  mcpServers: &servers
    - name: files
      command: serve
      args: [--quiet]
      env: {MODE: a}
      startupTimeoutSeconds: 5
      callTimeoutSeconds: 5
      allowedTools: [read]
      readOnly: true
    - {name: plain, transport: stdio, command: serve}
    - name: web
      transport: http
      url: http://localhost:1/mcp
      headers: {X-Team: a}
      oauth: {issuer: "http://localhost:1", clientId: me, clientSecret: "${SECRET}", scopes: [read]}
  bindings: {pick: "helpers:pick"}
  contextBudget:
    maxInputTokens: 9000
    maxToolResultTokens: 900
    historyWindowMessages: 9
    tokenizer: chars
    charsPerToken: 3
    strategy: truncate
    summaryMaxTokens: 90
  limits: {maxModelCalls: 9, maxTotalTokens: 9000, maxCostUsd: 9, timeoutSeconds: 90, maxParallel: 2, requestsPerMinute: 600}
  prices: {small: {input: 1, cachedInput: 0.1, output: 4}}
  agents:
    - name: Writer
      <<: &any_agent
        description: Writes.
        instructions: Be brief.
        modelId: small
        provider: local
        fallbackModels: [large]
        temperature: 0.5
        maxOutputTokens: 90
        enableThinking: true
        thinkingBudgetTokens: 90
        tools: [CodeInterpreter]
        plugins: [TimePlugin, {use: "helpers:count", readOnly: true}]
        mcpServers: [files, plain, web]
        approveTools: [read]
        maxToolRounds: 3
        timeoutSeconds: 9
        retries: 1
        metadata: {owner: me}
      prompt: Go on.
      output: {text: string}
      forEach: inputs.topics
      maxParallel: 2
      maxVisits: 2
      continueOnError: true
    - {name: Included, workflow: inner.yaml, with: {topic: a}}
  steps:
    - name: Count
      description: Counts.
      function: helpers:count
      readOnly: true
      with: {topic: a}
      output: {words: integer}
      forEach: inputs.topics
      maxParallel: 2
      maxVisits: 2
      continueOnError: true
      timeoutSeconds: 9
      retries: 1
    - {name: Nested, workflow: inner.yaml, with: {topic: b}}
    - {name: Gate, ask: Send it., choices: [send, drop]}
  orchestration:
    startAgent: Writer
    edges:
      - {from: Writer, to: Included, label: drafted}
      - {from: Included, to: Count, when: inputs.size > 1}
      - {from: Included, to: $end}
      - {from: Count, to: Gate}
    conditionalEdges:
      - from: Gate
        routes: [{when: Gate == "send", to: Nested}, {to: $end}]
      - {from: Nested, toOptions: [Gate, $end], selectionFunction: pick, parameters: {strict: true}}
  output: done

defaults:
  workflowType: Sequential
  inputs: {topics: [string]}
  providers: *providers
  mcpServers: *servers
  settings: {timeoutSeconds: 9, retryAttempts: 1}
  defaults:
    <<: *any_agent
    prompt: Go on.
    output: {text: string}
    forEach: inputs.topics
    maxParallel: 2
    maxVisits: 2
    continueOnError: true
  agents: [{name: Writer}]
  output: done

types:
  workflowType: Sequential
  imports: [shapes.yaml]
  types:
    Code: {type: string, pattern: "^a", minLength: 1, maxLength: 9}
    Shape: {oneOf: [Circle, Square]}
  inputs: {size: {type: Size, nullable: true}, count: {type: integer, nullable: true}}
  agents: [{name: A, output: Shape}]

variables:
  workflowType: Sequential
  vars: {last: {type: string, default: ""}}
  agents: [{name: A, set: {last: a}}]
  steps: [{name: B, ask: Go., set: {last: b}}]
  orchestration: {startAgent: A, edges: [{from: A, to: B}]}

delegation:
  workflowType: Sequential
  defaults: {keepHistory: true}
  agents:
    - {name: A, delegates: [B], keepHistory: false}
    - {name: B, plugins: [{use: "helpers:count", with: {topic: a}}]}

endings:
  workflowType: Conditional
  agents: [{name: A, onError: Stop}]
  steps:
    - {name: B, ask: Go., onError: Stop}
    - {name: Done, return: done}
    - {name: Stop, fail: stopped}
  orchestration: {startAgent: A, edges: [{from: A, to: B}, {from: B, to: Done}]}

concurrent:
  workflowType: Concurrent
  settings: {timeout: 9}
  agents: [{name: A}, {name: B}]
  orchestration:
    concurrent: {participantAgents: [A, B], aggregationStrategy: Vote}

routed:
  workflowType: Conditional
  agents: [{name: A}, {name: B}]
  orchestration:
    startAgent: A
    edges: [{from: A, to: B}]
    conditionalEdges:
      - from: B
        routes: [{when: task == "again", to: A}, {to: $end}]
  outputFrom: [A]

selected:
  workflowType: Conditional
  agents: [{name: A}, {name: B}, {name: C}]
  orchestration:
    startAgent: A
    edges: [{from: A, to: B}]
    conditionalEdges: [{from: B, toOptions: [C, $end]}]
  output: done

handoff:
  workflowType: Handoff
  agents: [{name: A}, {name: B}]
  orchestration:
    startAgent: A
    edges: [{from: A, to: B}, {from: B, to: A}]

magentic:
  providers: *providers
  mcpServers: *servers
  agents: [{name: Writer}]
  manager:
    <<: *any_agent
    maxRoundCount: 3
    maxStallCount: 1
    maxResetCount: 1
    enablePlanReview: true

research:
  workflowType: DeepResearch
  providers: *providers
  mcpServers: *servers
  deepResearch:
    clarifier: {name: Asker}
    planner: {name: Plans}
    researcher: {<<: *any_agent, name: Reads}
    critic: {name: Doubts}
    synthesizer: {name: Writes}
    maxResearchIterations: 3
    maxParallelResearchers: 2
    maxClarifierTurns: 1
    chatReducerWindow: 4
    sessionsDir: kept
    reportsDir: written
    resumeSessionId: earlier

files:
  inputs: {scan: file}
  task: {file: note.md}
  defaults: {attach: [inputs.scan], validate: "helpers:check"}
  manager: {attach: []}
  agents:
    - {name: Plain}
    - name: Reader
      attach: [inputs.scan, inputs.scan]
      validate: {use: "helpers:check", with: {most: 3}}
  output: "{{ inputs.scan }}"

files in research:
  workflowType: DeepResearch
  inputs: {scan: file}
  deepResearch:
    planner: {attach: [inputs.scan]}
    researcher: {attach: [inputs.scan]}
    critic: {}
    synthesizer: {}

untrusted_input:
  workflowType: Sequential
  inputs: {mail: {type: string, untrusted: true}}
  task: "{{ inputs.mail }}"
  agents: [{name: A}]

untrusted_function:
  workflowType: Sequential
  task: Fetch.
  steps: [{name: A, function: "helpers:count", untrusted: true}]

untrusted_plugin:
  workflowType: Sequential
  task: Fetch.
  agents: [{name: A, plugins: [{use: TimePlugin, untrusted: true}]}]

untrusted_server:
  workflowType: Sequential
  task: Fetch.
  mcpServers: [{name: web, command: serve, readOnly: true, untrusted: true}]
  agents: [{name: A, mcpServers: [web]}]
