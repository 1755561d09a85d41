"""What the runtime does where a spec is silent. A test holds these to it."""

MAX_VISITS = 10
MAX_TOOL_ROUNDS = 25
MAX_REPAIRS = 2
SUMMARY_ATTEMPTS = 3

HISTORY_TOKENS = 32_000
HISTORY_MESSAGES = 40
TOOL_RESULT_TOKENS = 4000
SUMMARY_TOKENS = 1024

MAGENTIC_ROUNDS, MAGENTIC_STALLS, MAGENTIC_RESETS = 10, 3, 2
RESEARCH_ITERATIONS, CLARIFIER_TURNS, RESEARCH_WINDOW = 2, 5, 10

LONGEST_REPLY = 128_000
"""The tokens that a reply without `maxOutputTokens` is taken to have at most."""
OWN_WORDS = 600
"""Tokens enough for what flowc itself adds to a request."""
