- name: a gap that the critic finds is researched in a second round
  answers:
    - Planner: ["What caused each outage?", "Which alerts were missing?"]
    - Researcher:
        summary: One outage came from an expired certificate.
        sources: [{title: Expired certificate, url: incidents/expired-certificate.md}]
    - Researcher: Nothing warned of the expiry.
    - Critic: ["Which fixes are still open?"]
    - Researcher: Automatic renewal is still open.
    - Critic: OK
    - Synthesizer: A certificate expired unnoticed [1], and renewal is still manual.
  expect:
    steps: [Planner, Researcher, Critic, Researcher, Critic, Synthesizer]
    assert: ["'[1] Expired certificate' in output"]

- name: a failed researcher is a stated gap, and a made-up citation is marked
  answers:
    - Planner: ["What caused each outage?", "What did they cost?"]
    - Researcher: The documents name no common cause.
    - Researcher: {$fail: the search timed out}
    - Critic: OK
    - Synthesizer: There is no common cause [4].
  expect:
    status: incomplete
    assert:
      - "'What did they cost?' in output"
      - "'[unverified]' in output"
