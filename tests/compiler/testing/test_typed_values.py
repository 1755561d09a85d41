SPEC = """
    workflowType: Sequential
    types:
      Paid: {properties: {sum: {type: decimal, minimum: 5}, due: date?}}
      Refused: {properties: {code: {type: string, pattern: '^E\\d$'}}}
      Outcome: {oneOf: [Paid, Refused]}
    inputs: {cap: decimal}
    agents: [{name: A, output: Outcome}]
"""


def test_decimals_dates_and_variants_compare_as_such(check):
    cases = """
        - inputs: {cap: 12345678901234567.88}
          answers: {A: {sum: 12345678901234567.890, due: 2027-01-31}}
          expect:
            assert: [A is Paid and A.sum - inputs.cap == 0.01, output.due < "2027-02-01"]
        - inputs: {cap: 1}
          answers: {A: {sum: 9.50}}
          expect: {output: {sum: 9.5}, assert: A is not Refused and A.sum < 10}
    """
    assert "2 passed" in check(SPEC, cases)


def test_an_answer_must_keep_to_its_type(check):
    cases = """
        - {inputs: {cap: 1}, answers: {A: {sum: 4.99, due: 31/1/27}}}
        - {inputs: {cap: 1}, answers: {A: {code: E10}}}
    """
    printed = check(SPEC, cases, code=1)
    for said in ("at least 5 here, not 4.99", "must be a date", "does not match"):
        assert said in printed
