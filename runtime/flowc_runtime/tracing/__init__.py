"""OpenTelemetry spans, read off a run's events. Unless they are wanted, nothing loads."""

from __future__ import annotations

import os
import sys

from flowc_runtime.core.errors import SetupError
from flowc_runtime.environment.extras import missing_extra

_SWITCHES = (
    "OTEL_TRACES_EXPORTER",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
)


def is_on() -> bool:
    """Whether this process has set up an OpenTelemetry SDK."""
    trace = sys.modules.get("opentelemetry.trace")
    return trace is not None and not isinstance(
        trace.get_tracer_provider(),
        (trace.ProxyTracerProvider, trace.NoOpTracerProvider),
    )


def export_from_environment() -> None:
    """Sets up the SDK for a command, if the standard variables ask for traces."""
    if (
        not any(map(os.environ.get, _SWITCHES))
        or os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
        or os.environ.get("OTEL_TRACES_EXPORTER", "").strip().lower() == "none"
        or is_on()
    ):
        return
    if problem := missing_extra("otel", "tracing"):
        raise SetupError(f"{problem}, or set OTEL_TRACES_EXPORTER=none")
    from flowc_runtime.tracing.exporting import install

    # These variables are often set for a whole cluster, so a bad one stops no run.
    try:
        install()
    except (LookupError, ValueError) as error:
        _warn(str(error))


def flush() -> None:
    """For a process that is about to end without running its exit handlers."""
    if is_on():
        provider = sys.modules["opentelemetry.trace"].get_tracer_provider()
        provider.force_flush()


def _warn(reason: str) -> None:
    print(f"warning: no traces are sent, as {reason}", file=sys.stderr)
