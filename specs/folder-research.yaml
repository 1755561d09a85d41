# Researches a question in a folder of notes, so it needs no search key. The folder is
# RESEARCH_FOLDER, or else the made-up incident reviews in specs/incidents.
#   flowc run specs/folder-research.yaml --input question="Which alerts were missing?"
workflowType: DeepResearch
description: Writes a cited report from a folder of Markdown and text files.
inputs:
  question:
    type: string
    default: What keeps causing our outages, and which promised fixes are still open?
task: "{{ inputs.question }}"
defaults:
  modelId: gpt-6.1-terra
deepResearch:
  maxResearchIterations: 2
  planner:
    name: Planner
    instructions: >-
      Split the TOPIC into two to four questions that a keyword search of an
      organisation's own documents could answer. Give a few keywords as hints for each.
  researcher:
    name: Researcher
    instructions: >-
      Answer the SUB_QUESTION from the documents alone. Search more than once, with
      different words. If they do not hold the answer, say so.
    plugins: ["folder_search:search_documents"]
    maxToolRounds: 8
  critic:
    name: Critic
    instructions: >-
      Judge whether the FINDINGS answer the TOPIC. Ask a new question only where its
      answer could change the conclusion.
  synthesizer:
    name: Synthesizer
    instructions: >-
      Write a one-page report on the TOPIC: the answer first, then the evidence, then
      what is still unknown. Use nothing but the FINDINGS.
