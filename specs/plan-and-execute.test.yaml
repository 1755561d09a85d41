- name: the plan changes with what the first step finds
  inputs: {goal: How long does sunlight take to reach Mars?}
  answers:
    - Planner: {steps: [Find the distance to Mars, Find the speed of light, Divide]}
    - Executor: Mars is about 228 million km from the Sun. Light covers 300,000 km a second.
    - Replanner: {steps: [Divide]}
    - Executor: That is 760 seconds.
    - Replanner: {steps: []}
    - Writer: About 12 minutes and 40 seconds.
  expect:
    steps: [Planner, Executor, Replanner, Executor, Replanner, Writer]
    assert: [vars.notes | length == 2, "'12 minutes' in output"]

- name: a plan that never gets shorter is given up
  inputs: {goal: Name the largest prime.}
  answers:
    - Planner: &again {steps: [Find a larger prime]}
    - &found {Executor: I found a larger one.}
    - &replan {Replanner: *again}
    - *found
    - *replan
    - *found
    - *replan
    - *found
    - *replan
    - *found
    - *replan
    - *found
    - *replan
  expect:
    status: failed
    error: steps left after 6 were done
