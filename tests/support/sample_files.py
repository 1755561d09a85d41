"""Small files of each kind."""

import base64

from flowc_runtime.definitions.files import File

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
SCAN = File(PNG, "image/png", "scan.png")
LETTER = File(b"%PDF-1.4\n1 0 obj <</Type /Page>> endobj", "application/pdf", "a.pdf")
NOTES = File(b"\xef\xbb\xbfone\r\ntwo", "text/plain", "notes.txt")
TIFF = File(b"II*\0", "image/tiff", "fax.tiff")
