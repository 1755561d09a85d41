"""Headless Chromium, driven over its DevTools pipe.

with Browser(folder) as browser:
    browser.open(file, width=390)
    assert browser.run("document.title") == "…"
"""

import base64
import json
import os
import shutil
import subprocess

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --remote-debugging-pipe"
)


class Browser:
    def __init__(self, profile):
        flags = [*_FLAGS.split(), f"--user-data-dir={profile}"]
        flags += ["--no-sandbox"] * (os.geteuid() == 0)
        # Chromium reads descriptor 3 and writes 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1 </dev/null', "sh"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([*shell, CHROMIUM, *flags], **pipes)
        self._unread, self._events, self._session = b"", [], {}
        tab = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Log"):
            self.send(f"{domain}.enable")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._process:
            self._process.terminate()

    @property
    def errors(self):
        """What the open page's script threw, and what its policy refused."""
        kinds = ("Runtime.exceptionThrown", "Log.entryAdded")
        return [json.dumps(e["params"]) for e in self._events if e["method"] in kinds]

    def open(self, file, width=1400, fragment=""):
        self.resize(width)
        for url in ("about:blank", file.as_uri() + fragment):
            self._events = []
            self.send("Page.navigate", url=url)
            while not any(e["method"] == "Page.loadEventFired" for e in self._events):
                self._events.append(self._read())

    def resize(self, width, height=900):
        size = {"width": width, "height": height, "deviceScaleFactor": 1}
        self.send("Emulation.setDeviceMetricsOverride", mobile=False, **size)

    def run(self, script):
        """The value of a JavaScript expression, once the page's timers have run."""
        later = "new Promise((done) => setTimeout(() => setTimeout(done, 5), 5))"
        code = f"{later}.then(() => ({script}))"
        done = self.send(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in done, done
        return done["result"].get("value")

    def each(self, selector, script="e.textContent"):
        """The script's value for each element, which it knows as `e`."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.run(f"{found}.map((e) => {script})")

    def click(self, selector):
        assert self.each(selector, "e.click()"), f"there is no {selector}"

    def type(self, selector, text):
        self.each(selector, "(e.focus(), e.select())")
        self.send("Input.insertText", text=text)

    def press_enter(self):
        self.send("Input.dispatchKeyEvent", type="keyDown", key="Enter")

    def screenshot(self, file):
        file.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))

    def send(self, method, **params):
        command = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (message := self._read()):
            self._events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _read(self):
        while b"\0" not in self._unread:
            block = self._process.stdout.read1(1 << 20)
            assert block, "Chromium has ended"
            self._unread += block
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
