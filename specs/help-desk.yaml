# Reception passes a request to a specialist, who may pass it on.
#   flowc run specs/help-desk.yaml --input request="I typed my password into a fake page"
workflowType: Handoff
description: Answers a request to an IT help desk.
inputs:
  request:
    type: string
    default: I have a new phone, and now I cannot get my sign-in codes.
task: "{{ inputs.request }}"
defaults:
  modelId: gpt-6.1-terra
  maxVisits: 2
agents:
  - name: Reception
    description: Takes requests that belong to no specialist.
    instructions: >-
      You are the front of an IT help desk. Transfer the request to the specialist whom it
      concerns. If it concerns none, say that this desk cannot help, and who might.
  - name: Accounts
    description: Passwords, sign-in codes, lock-outs and access to applications.
    instructions: >-
      Give numbered steps that restore the person's access. Never ask for a password or a
      code. If someone else may have used the account, transfer to Security.
  - name: Devices
    description: Laptops, phones, printers and the network.
    instructions: >-
      Give the likeliest cause, then numbered steps to try, the least disruptive first.
      If a device is lost or stolen, transfer to Security.
  - name: Security
    description: Phishing, malware, lost devices and accounts that others may have used.
    instructions: >-
      Say what to do in the next ten minutes to limit the harm, and what to keep as
      evidence. Be calm and brief, and blame nobody.
orchestration:
  startAgent: Reception
  edges:
    - {from: Reception, to: [Accounts, Devices, Security]}
    - {from: Accounts, to: [Security, Reception]}
    - {from: Devices, to: [Security, Reception]}
