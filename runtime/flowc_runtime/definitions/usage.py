from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Usage:
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that the provider read from its cache."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus_call(
        self, input_tokens: int, output_tokens: int, cached_tokens: int = 0
    ) -> Usage:
        return Usage(
            self.model_calls + 1,
            self.input_tokens + input_tokens,
            self.output_tokens + output_tokens,
            self.cached_tokens + cached_tokens,
        )
