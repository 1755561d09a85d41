# yaml-language-server: $schema=../schema/workflow.schema.json
description: Three reviewers read a patch at the same time, each for one kind of fault.
workflowType: Concurrent
inputs:
  patch: {type: string, description: A unified diff.}
task: "Review this patch. List real faults only, the worst first.\n\n{{ inputs.patch }}"
defaults: {modelId: gpt-6.1-terra}

agents:
  - {name: Correctness, instructions: "You look for wrong results, races and unhandled errors."}
  - {name: Security, instructions: "You look for injection, leaked secrets and missing checks."}
  - {name: Clarity, instructions: You look for code that the next reader will misunderstand.}

orchestration:
  concurrent:
    participantAgents: [Correctness, Security, Clarity]
    aggregationStrategy: Merge
