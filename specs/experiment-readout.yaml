# A manager leads two specialists to a decision on an A/B test.
#   flowc run specs/experiment-readout.yaml --input results="A: 412 of 9,870. B: 468 of 9,915."
workflowType: Magentic
description: Reads the results of an A/B test and recommends whether to ship.
inputs:
  results:
    type: string
    description: What was tested, and the counts for each variant.
    default: >-
      A shorter checkout form, tested for 9 days. Control: 412 orders from 9,870
      visitors. Variant: 468 orders from 9,915 visitors.
task: >-
  Should we ship this variant? Give the effect, its 95% confidence interval and a
  recommendation, in under 200 words. The results:
  {{ inputs.results }}
defaults:
  modelId: gpt-6.1-terra
manager:
  instructions: >-
    You lead the review of an experiment. Accept no figure that the Statistician has not
    computed, and no conclusion that the Sceptic has not examined.
  maxRoundCount: 6
agents:
  - name: Statistician
    description: Computes rates, intervals and significance tests by running Python.
    instructions: >-
      Work out every figure by running Python with the math and statistics modules.
      Report the method and the numbers, and give no advice.
    tools: [CodeInterpreter]
  - name: Sceptic
    description: Looks for reasons why a result might not hold.
    instructions: >-
      Examine the analysis for uneven samples, early stopping, novelty effects and
      multiple comparisons. Name only the risks that apply, and what would settle each.
