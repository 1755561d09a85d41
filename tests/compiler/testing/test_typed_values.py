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


def test_a_long_bound_is_told_with_all_its_digits(check):
    spec = """
        workflowType: Sequential
        task: Go.
        agents: [{name: A, output: {n: {type: integer, maximum: 1234567}}}]
    """
    printed = check(spec, "- answers: {A: {n: 1234568}}", code=1)
    assert "at most 1234567 here, not 1234568" in printed


def test_an_assertion_may_look_at_each_item(check):
    spec = """
        workflowType: Sequential
        task: Go.
        types: {Line: {properties: {name: string, sum: decimal}}}
        agents: [{name: A, output: {lines: [Line]}}]
    """
    cases = """
        - answers: {A: {lines: [{name: b, sum: 10}, {name: a, sum: 9.5}]}}
          expect:
            assert:
              - A.lines | map(attribute="name") | join == "ba"
              - A.lines | selectattr("sum", ">", 9.5) | length == 1
              - A.lines | sum(attribute="sum") == 19.5
              - (A.lines | sort(attribute="sum") | first).name == "a"
              - (A.lines | max(attribute="name")).sum == 10
              - A.lines | map(attribute="name") | sort | join == "ab"
    """
    assert "1 passed" in check(spec, cases)
    printed = check(spec, cases.replace("19.5", "20"), code=1)
    assert "this is false" in printed and "undefined" not in printed
