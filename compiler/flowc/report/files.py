"""A run's files: a picture is shown, and any other can be saved from the page."""

from __future__ import annotations

from dataclasses import dataclass, field

from flowc.project.recorded import Recorded
from flowc_runtime.definitions.files import File, FileContents, files_in
from flowc_runtime.providers.files import IMAGE_TYPES

MOST_EMBEDDED_BYTES = 50_000_000


@dataclass
class ShownFile:
    file: File
    is_embedded: bool
    uses: dict[str, None] = field(default_factory=dict)

    @property
    def is_picture(self) -> bool:
        return self.file.media_type in IMAGE_TYPES

    @property
    def url(self) -> str:
        """A browser is never told that a file is a page or an SVG, which could hold a script."""
        media_type = (
            self.file.media_type if self.is_picture else "application/octet-stream"
        )
        return f"data:{media_type};base64,{self.file.base64}"


def shown_files(run: Recorded) -> list[ShownFile]:
    """Each once, in the order in which the run came to them."""
    if not run.files:
        return []
    places = [(f"input {name}", value) for name, value in run.info.inputs.items()]
    for visit in run.trace.walk():
        sent = [event["file"] for event in visit.of_type("file_attached")]
        places.append((f"sent to {visit.step}", sent))
        places.append((f"given by {visit.step}", visit.value))
    found: dict[File, ShownFile] = {}
    room = MOST_EMBEDDED_BYTES
    with FileContents(run.files).in_use():
        for use, value in (*places, ("in the result", run.info.output)):
            for file in files_in(value):
                if file not in found:
                    room -= file.size
                    found[file] = ShownFile(file, room >= 0)
                found[file].uses[use] = None
    return list(found.values())
